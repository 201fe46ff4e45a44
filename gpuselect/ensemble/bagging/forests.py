"""Bagged trees are a forest, whose trees may also draw their own features."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.types import HostArray
from gpuselect.batches import Batch, Failure
from gpuselect.resampling.splits import Split
from gpuselect.trees.decision_tree import DecisionTree
from gpuselect.trees.family import ForestFamily
from gpuselect.trees.links import feature_of
from gpuselect.trees.spread.family import SpreadForestFamily


class BaggedTreesFamily(ForestFamily):
    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        return super().fit(splits, self._as_forests(candidates))

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        return super().sharing(self._as_forests(candidates))

    def _as_forests(self, candidates: Sequence[Any]) -> list[Any]:
        forests = list(map(copy, candidates))
        for forest in forests:
            forest.subspace = forest._subspace(self.data.X.shape[1])
            tree = forest._member()
            vars(forest).update({k: getattr(tree, k) for k in tree._domains if k != "random_state"})
        return forests


class SpreadBaggedTreesFamily(BaggedTreesFamily, SpreadForestFamily):
    pass


def narrow(tree: DecisionTree, features: HostArray) -> None:
    """Make a tree of the whole of X read `X[:, features]`, as scikit-learn's members do."""
    forest, places = tree._forest.to(CPU), np.zeros(tree.n_features_in_, np.int64)
    places[features] = np.arange(len(features))
    link = forest.link + 2 * (places[feature_of(forest.link)] - feature_of(forest.link)) * (
        forest.link > 1
    )

    def select(by_column: Any) -> dict[int, Any]:
        return {i: by_column[f] for i, f in enumerate(features.tolist()) if f in by_column}

    assert tree._origin
    names, classes = tree._origin
    tree.n_features_in_, tree._coding = len(features), select(tree._coding)
    tree._origin = [names[feature] for feature in features], classes
    tree._set_forest(replace(forest, link=link, known=select(forest.known)), tree._width)
