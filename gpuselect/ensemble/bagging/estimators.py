"""Bagging, as estimators."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.device import CPU, Device
from gpuselect.backend.inputs import like_input, on_host
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Family
from gpuselect.ensemble.bagging.family import Bag, BaggingFamily, member_features
from gpuselect.ensemble.bagging.forests import BaggedTreesFamily, SpreadBaggedTreesFamily, narrow
from gpuselect.ensemble.members import ESTIMATOR, OverMembers
from gpuselect.rows.predicting import by_partition
from gpuselect.trees.base import AveragingClassifier, AveragingRegressor
from gpuselect.trees.decision_tree import member_trees
from gpuselect.trees.ensemble import SAMPLING_DOMAINS, Sampling
from gpuselect.trees.export import Additive
from gpuselect.trees.forest import Forest
from gpuselect.trees.model import UP_TO_ONE, seconds_of_trees
from gpuselect.trees.settings import Subspace, count_features


class Bagging(OverMembers, Sampling):
    _spread_trees_family = SpreadBaggedTreesFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    _domains = SAMPLING_DOMAINS | {
        "estimator": ESTIMATOR,
        "max_features": p.integers(1) | UP_TO_ONE,
        "bootstrap_features": p.BOOLEAN,
        "random_state": p.RANDOM_STATE,
        "device": p.DEVICE,
    }
    _bag: Bag | None
    """The members, unless they are the trees of `_forest`."""
    _seed: int
    n_estimators: int
    max_features: float
    bootstrap_features: bool

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())

    @property
    def estimators_features_(self) -> list[HostArray]:
        """The columns of X that each member reads."""
        check_is_fitted(self)
        if self._bag:
            return self._bag.features
        subspace = self._subspace(self.n_features_in_)
        return member_features(
            self._seed, range(self._forest.n_trees), self.n_features_in_, subspace
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = isinstance(self, AveragingRegressor)
        return tags

    def _family(self, *arguments: Any) -> Family:
        if self._is_warm() and self._grows_trees() != (self._bag is None):
            raise ValueError("warm_start=True needs the same kind of estimator as the first fit.")
        return (BaggedTreesFamily if self._grows_trees() else BaggingFamily)(*arguments)

    def _subspace(self, n_features: int) -> Subspace | None:
        if isinstance(self.max_features, Integral) and self.max_features > n_features:
            raise ValueError(f"max_features must be <= n_features, which is {n_features}.")
        size = count_features(self.max_features, n_features)
        return (
            Subspace(size, bool(self.bootstrap_features))
            if self.bootstrap_features or size < n_features
            else None
        )

    def _set_forest(self, forest: Forest, width: int) -> None:
        super()._set_forest(forest, width)
        self._bag = None

    def _set_bag(self, bag: Bag) -> None:
        self._bag, self.n_outputs_ = bag, bag.n_outputs
        if bag.n_classes:
            self.n_classes_ = bag.n_classes

    def _home(self) -> Device:
        return CPU if self._bag else self._forest.device

    def _mean_response(self, resources: Resources, X: Array) -> Array:
        if not self._bag:
            return super()._mean_response(resources, X)
        return self._bag.outputs(resources, X, None, [self._bag.n_stages])[0, ...]

    def _make_members(self) -> list[Any]:
        if self._bag:
            return list(self._bag.members)
        trees = member_trees(self, clone(self._member()), self._forest, self._width)
        if self._subspace(self.n_features_in_):
            for tree, features in zip(trees, self.estimators_features_, strict=True):
                narrow(tree, features)
        return trees

    def _additive(self) -> Additive:
        self._require_trees()
        return super()._additive()

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        n_trees = max(c.n_estimators * c._grows_trees() for c in candidates)
        return seconds_of_trees(n_trees * X.shape[1], X, n_splits) if n_trees else 0.0

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        return 2, *self._member_complexity(n_rows), self.n_estimators


class BaggingClassifier(AveragingClassifier, Bagging):
    """The mean of estimators that each train on a random sample of the rows and features.

    It has the parameters of scikit-learn's `BaggingClassifier`, and one more. The default
    `estimator` is gpuselect's tree.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    @available_if(lambda self: hasattr(self._member(), "decision_function"))  # type: ignore[untyped-decorator]
    @by_partition
    def decision_function(self, X: Any) -> Any:
        """The mean of the members' decision functions."""
        with self._predicting(X) as (features, resources):
            assert self._bag
            inputs = self._bag.inputs(resources, features)
            decisions = [on_host(member.decision_function(columns)) for member, columns in inputs]
        if len({np.shape(one) for one in decisions}) > 1:
            raise ValueError(
                "Some members' samples lacked a class, so their decisions have no mean."
            )
        return like_input(np.mean(decisions, axis=0), X)


class BaggingRegressor(AveragingRegressor, Bagging):
    """The mean of estimators that each train on a random sample of the rows and features.

    It has the parameters of scikit-learn's `BaggingRegressor`, and one more. The default
    `estimator` is gpuselect's tree.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """
