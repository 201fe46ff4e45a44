"""Single trees."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.types import HostArray
from gpuselect.learner import read_dataset
from gpuselect.trees import base
from gpuselect.trees.drawing import Drawing
from gpuselect.trees.forest import Forest
from gpuselect.trees.model import TreeModel
from gpuselect.trees.pruning_path import class_impurity, pruning_steps, target_impurity
from gpuselect.trees.settings import count_features
from gpuselect.trees.structure import TreeStructure, describe_tree, node_values

_DOMAINS = base.TREE_DOMAINS | {"splitter": p.options("best", "random")}


class DecisionTree(base.TreeLearner):
    _structure: TreeStructure | None
    _origin: tuple[Sequence[str], list[HostArray] | None] | None = None
    """The names of the columns and classes of the ensemble that the tree is from."""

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
            self._structure = describe_tree(self._forest, self._values_by_output())
        return self._structure

    def to_text(self, max_depth: int | None = None) -> str:
        """A line for each node: the way to it, its prediction and its number of rows."""
        return self._drawing(max_depth).text()

    def to_dot(self, max_depth: int | None = None) -> str:
        """The tree in Graphviz's language, for `dot` or `graphviz.Source` to draw."""
        return self._drawing(max_depth).dot()

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` that prune the tree further, and its leaves' `impurities` at each."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        if is_classifier(self):
            impurity = float(class_impurity(self.criterion, tree.value[0]).mean())
        else:
            data = read_dataset(self, X, y, sample_weight)
            impurity = target_impurity(self.criterion, data.y, data.weights)
        alphas, lost = pruning_steps(tree)
        return Bunch(ccp_alphas=alphas, impurities=np.maximum(impurity - lost[-1] + lost, 0))

    def _values_by_output(self) -> HostArray:
        values = node_values(self._forest, self._width)
        if not is_classifier(self):
            return values[:, :, None]
        sizes = np.atleast_1d(self.n_classes_)
        padded = np.zeros((len(values), len(sizes), sizes.max()))
        padded[:, np.arange(sizes.max()) < sizes[:, None]] = values
        return padded

    def _drawing(self, max_depth: int | None) -> Drawing:
        tree, (names, labels) = self.tree_, self._origin or (self._column_names(), None)
        labels = labels or (self._classes_by_output() if is_classifier(self) else None)
        return Drawing(tree, names, self._coding, labels, max_depth)

    def _set_forest(self, forest: Forest, width: int) -> None:
        super()._set_forest(forest, width)
        self._structure = None
        self.max_features_ = count_features(self.max_features, self.n_features_in_)


def member_trees(
    owner: TreeModel, template: DecisionTree, forest: Forest, width: int, labels: Any = None
) -> list[DecisionTree]:
    """Each of an ensemble's trees as an estimator. Classes are numbered, unless given `labels`."""
    classes = owner._classes_by_output() if is_classifier(template) else None
    trees, origin = [], (owner._column_names(), classes)
    for index in range(forest.n_trees):
        tree = copy(template)
        tree.n_features_in_, tree._coding, tree._origin = (
            owner.n_features_in_,
            owner._coding,
            origin,
        )
        if classes:
            numbers = [np.arange(len(own)) for own in classes]
            tree.classes_ = (
                labels if labels is not None else numbers if len(numbers) > 1 else numbers[0]
            )
        tree._set_forest(forest.trees(index, index + 1), width)
        trees.append(tree)
    return trees


class DecisionTreeClassifier(base.AveragingClassifier, DecisionTree):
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

    _domains = _DOMAINS | {"criterion": base.CLASS_CRITERIA, "class_weight": base.CLASS_WEIGHTS}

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
        categorical_features: Any = "from_dtype",
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())


class DecisionTreeRegressor(base.AveragingRegressor, DecisionTree):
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
        categorical_features: Any = "from_dtype",
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())
