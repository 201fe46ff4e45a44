"""The estimator that an ensemble is made of."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.inputs import on_host
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Family
from gpuselect.learner import Learner, check_parameters
from gpuselect.model import Model
from gpuselect.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from gpuselect.trees.ensemble import Ensemble
from gpuselect.trees.training import ROOT, tree_keys

ESTIMATOR = p.NONE | p.Domain(
    lambda value: (
        hasattr(value, "fit") and hasattr(value, "predict") and not isinstance(value, type)
    ),
    "an estimator instance",
)


class OverMembers(Ensemble):
    """gpuselect's trees are grown by the tree engine. Any other estimator is fitted as it is."""

    estimator: Any
    _spread_trees_family: ClassVar[Callable[..., Family]]

    @property
    def _spread_family(self) -> Callable[..., Family] | None:  # type: ignore[override]
        return type(self)._spread_trees_family if self._grows_trees() else None

    @property
    def estimator_(self) -> Any:
        """The estimator that the members are copies of."""
        check_is_fitted(self)
        return self._member()

    def _default_depth(self) -> int | None:
        return None

    def _member(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        kind = (
            DecisionTreeClassifier if isinstance(self, ClassifierMixin) else DecisionTreeRegressor
        )
        return kind(max_depth=self._default_depth())

    def _grows_trees(self) -> bool:
        member = self._member()
        is_tree = type(member) in (DecisionTreeClassifier, DecisionTreeRegressor)
        return is_tree and getattr(member, "class_weight", None) is None

    def _needs_dense(self) -> bool:
        return self._grows_trees()

    def _categorical(self) -> Any:
        return self._member()._categorical() if self._grows_trees() else None

    def __sklearn_tags__(self) -> Tags:
        tags, member = super().__sklearn_tags__(), self._member()
        if hasattr(member, "__sklearn_tags__"):
            tags.input_tags.allow_nan = get_tags(member).input_tags.allow_nan or isinstance(
                member, Pipeline
            )
        return tags

    def _check_combination(self) -> None:
        member = self._member()
        if isinstance(member, Learner):
            check_parameters(member)
            if is_classifier(member) != is_classifier(self):
                raise ValueError(
                    f"{type(self).__name__} cannot be made of {type(member).__name__}."
                )
        super()._check_combination()

    def _member_complexity(self, n_rows: int) -> tuple[float, ...]:
        member = self._member()
        return member._complexity(n_rows) if isinstance(member, Learner) else ()

    def _require_trees(self) -> None:
        if not self._grows_trees():
            raise NotSupportedError("Only an ensemble of gpuselect's trees can be exported.")


def new_member(template: Any, seed: int, index: int) -> Any:
    """An unfitted copy, with a seed of its own wherever it takes one."""
    member, key = clone(template), int(tree_keys(seed, range(index, index + 1), ROOT)[0])
    names = sorted(name for name in member.get_params() if name.split("__")[-1] == "random_state")
    return member.set_params(**{name: (key + i) % 2**31 for i, name in enumerate(names)})


def readable_by(member: Any, resources: Resources, X: Array) -> Array:
    """Only gpuselect's estimators read a GPU's arrays."""
    return X if isinstance(member, Model) else resources.device.to_host(X)


def predictions_of(member: Any, X: Array, labels: HostArray | None) -> HostArray:
    """Targets, or indices into `labels`."""
    predicted = np.asarray(on_host(member.predict(X))).reshape(-1)
    return (
        predicted.astype(np.float64)
        if labels is None
        else np.searchsorted(labels, predicted).astype(np.int32)
    )
