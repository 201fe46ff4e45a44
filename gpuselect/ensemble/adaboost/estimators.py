"""AdaBoost, as estimators."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from gpuselect.backend import parameters as p
from gpuselect.backend.device import CPU
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.adaboost.committees import Committee, node_predictions
from gpuselect.ensemble.adaboost.family import AdaBoostFamily
from gpuselect.ensemble.adaboost.spread import SpreadAdaBoostFamily
from gpuselect.ensemble.members import ESTIMATOR, OverMembers
from gpuselect.ensemble.staged import Staged, StagedClassifier, StagedRegressor
from gpuselect.ensemble.stopping import STOPPING_DOMAINS
from gpuselect.model import score_on_host
from gpuselect.rows.predicting import by_partition
from gpuselect.trees.decision_tree import member_trees
from gpuselect.trees.export import Additive
from gpuselect.trees.forest import Forest
from gpuselect.trees.model import seconds_of_trees
from gpuselect.trees.structure import feature_importances

_DOMAINS = STOPPING_DOMAINS | {
    "estimator": ESTIMATOR,
    "n_estimators": p.integers(1),
    "learning_rate": p.POSITIVE,
    "early_stopping": p.BOOLEAN,
    "random_state": p.RANDOM_STATE,
    "device": p.DEVICE,
}
_UPDATES_BESIDE_A_FORESTS = 0.02


class AdaBoost(OverMembers, Staged):
    _family = AdaBoostFamily
    _spread_trees_family = SpreadAdaBoostFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    _chain: Committee
    n_estimators: int
    learning_rate: float
    staged_predict: Callable[[Any], Iterator[Any]]

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score(X, y)` after each round."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return (score_on_host(metric, y, stage, sample_weight) for stage in self.staged_predict(X))

    @property
    def feature_importances_(self) -> HostArray:
        """The members' importances, averaged with their weights."""
        check_is_fitted(self)
        members, weights = self._chain.members, self._chain.weights
        if isinstance(members, Forest):
            return feature_importances(members, self.n_features_in_, weights)
        return np.asarray(np.average([m.feature_importances_ for m in members], 0, weights))

    def _check_combination(self) -> None:
        super()._check_combination()
        if is_classifier(self) and not has_fit_parameter(self._member(), "sample_weight"):
            raise ValueError(f"{type(self._member()).__name__} doesn't support sample_weight.")

    def _make_members(self) -> list[Any]:
        chain = self._chain
        if not isinstance(chain.members, Forest):
            return list(chain.members)
        return member_trees(
            self, clone(self._member()), chain.members, chain.n_classes, chain.labels
        )

    def _additive(self) -> Additive:
        chain, n_classes = self._chain.to(CPU), self._chain.n_classes
        if not n_classes:
            raise NotSupportedError(
                "AdaBoostRegressor takes a median of its trees, and exports need a sum."
            )
        self._require_trees()
        assert isinstance(chain.members, Forest)
        votes = np.eye(max(n_classes, 2))[node_predictions(chain.members, n_classes)]
        shares = (chain.weights / chain.weights.sum())[chain.members.tree_of_nodes(), None]
        values = shares * chain.decisions(votes if n_classes > 2 else np.diff(votes))
        link = "softmax" if n_classes > 2 else "sigmoid"
        return Additive(chain.members, values, np.zeros(values.shape[1]), link, chain.temperature())

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        n_trees = max(c.n_estimators * c._grows_trees() for c in candidates)
        updates = n_trees * X.shape[1] * _UPDATES_BESIDE_A_FORESTS
        return seconds_of_trees(updates, X, n_splits) if n_trees else 0.0

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        length = self.n_estimators * self.learning_rate, self.n_estimators
        return 3, *self._member_complexity(n_rows), *length


class AdaBoostClassifier(StagedClassifier, AdaBoost):
    """AdaBoost by SAMME, which for two classes is the classic algorithm.

    It has the parameters of scikit-learn's `AdaBoostClassifier`, and these. The default `estimator`
    is gpuselect's stump.

    Parameters
    ----------
    class_weight : None, "balanced" or dict, default=None
        Multiplies the first round's weights. "balanced" gives each class the same total.
    early_stopping : bool, default=False
        Hold out some rows, and stop when the model no longer improves on them.
    validation_fraction : float or int, default=0.1
        The share or number of rows to hold out.
    n_iter_no_change : int, default=20
        Stop when this many rounds have all failed to beat the one before them.
    tol : float, default=1e-7
        The least improvement that counts.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {"class_weight": p.CLASS_WEIGHTS}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        class_weight: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        tol: float = 1e-7,
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())

    def _default_depth(self) -> int:
        return 1

    @by_partition
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba(X)`."""
        return self._respond(X, lambda device, z: device.xp.log(self._probabilities(device, z)))


class AdaBoostRegressor(StagedRegressor, AdaBoost):
    """AdaBoost.R2.

    It has the parameters of scikit-learn's `AdaBoostRegressor`, and these. The default `estimator`
    is gpuselect's tree of depth 3.

    Parameters
    ----------
    early_stopping : bool, default=False
        Hold out some rows, and stop when the model no longer improves on them.
    validation_fraction : float or int, default=0.1
        The share or number of rows to hold out.
    n_iter_no_change : int, default=20
        Stop when this many rounds have all failed to beat the one before them.
    tol : float, default=1e-7
        The least improvement that counts.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {"loss": p.options("linear", "square", "exponential")}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        tol: float = 1e-7,
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())

    def _default_depth(self) -> int:
        return 3
