"""Single trees."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.trees import base
from gpuselect.trees.forest import Forest
from gpuselect.trees.settings import count_features
from gpuselect.trees.structure import TreeStructure, describe_tree

_DOMAINS = base.TREE_DOMAINS | {"splitter": p.options("best")}


class DecisionTree(base.TreeLearner):
    _structure: TreeStructure | None

    def apply(self, X: Any) -> Any:
        """The number of the leaf that each row reaches."""
        return self._leaves(X, 0)

    def get_depth(self) -> int:
        """The number of splits on the longest path."""
        check_is_fitted(self)
        return int(self._forest.depth[-1])

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self)
        return (self._forest.n_nodes + 1) // 2

    @property
    def tree_(self) -> TreeStructure:
        """The tree as arrays with scikit-learn's names."""
        check_is_fitted(self)
        if self._structure is None:
            self._structure = describe_tree(self._forest, getattr(self, "n_classes_", 0))
        return self._structure

    def _set_forest(self, forest: Forest) -> None:
        super()._set_forest(forest)
        self._structure = None
        self.max_features_ = count_features(self.max_features, self.n_features_in_)


class DecisionTreeClassifier(base.TreeClassifier, DecisionTree):
    """A classification tree, grown from histograms.

    It has the parameters of scikit-learn's `DecisionTreeClassifier`, and two more.

    Parameters
    ----------
    max_bins : "auto" or int from 2 to 65535, default="auto"
        The most bins a column may have. "auto" allows 65535, and each node tries up to 256
        thresholds across its own range of them.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {"criterion": base.CLASS_CRITERIA, "class_weight": p.CLASS_WEIGHTS}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.max_bins = max_bins
        self.device = device


class DecisionTreeRegressor(base.TreeRegressor, DecisionTree):
    """A regression tree, grown from histograms.

    It has the parameters of scikit-learn's `DecisionTreeRegressor`, and two more.

    Parameters
    ----------
    max_bins : "auto" or int from 2 to 65535, default="auto"
        The most bins a column may have. "auto" allows 65535, and each node tries up to 256
        thresholds across its own range of them.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {"criterion": base.TARGET_CRITERIA}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.max_bins = max_bins
        self.device = device
