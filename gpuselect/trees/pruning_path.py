"""The prices at which minimal cost-complexity pruning removes each part of a tree."""

import heapq

import numpy as np
from scipy.special import entr, xlogy

from gpuselect.backend.types import HostArray
from gpuselect.trees.structure import TreeStructure


def pruning_steps(tree: TreeStructure) -> tuple[HostArray, HostArray]:
    """Each `ccp_alpha` that prunes more, from 0, and the gain that is lost by then.

    From the leaves up, a node absorbs the dearest steps below it while it is cheaper than they are.
    """
    steps: dict[int, list[tuple[float, float, int]]] = {}
    for node in np.flatnonzero(tree.children_left >= 0)[::-1].tolist():
        children = tree.children_left[node], tree.children_right[node]
        fewer, below = sorted((steps.pop(child, []) for child in children), key=len)
        for step in fewer:
            heapq.heappush(below, step)
        gain, n_splits = float(tree.gain[node]), 1
        while below and gain / n_splits <= -below[0][0]:
            _, more_gain, more_splits = heapq.heappop(below)
            gain, n_splits = gain + more_gain, n_splits + more_splits
        heapq.heappush(below, (-gain / n_splits, gain, n_splits))
        steps[node] = below
    prices, gains, _ = np.array([(-0.0, 0.0, 0), *sorted(steps.get(0, []), reverse=True)]).T
    return -prices, np.cumsum(gains)


def class_impurity(criterion: str, shares: HostArray) -> HostArray:
    terms = shares * (1 - shares) if criterion == "gini" else entr(shares) / np.log(2)
    return np.asarray(terms.sum(axis=-1))


def target_impurity(criterion: str, y: HostArray, weights: HostArray | None) -> float:
    y = y.reshape(len(y), -1)
    mean = np.average(y, axis=0, weights=weights)
    terms = xlogy(y, y) - xlogy(y, mean) if criterion == "poisson" else (y - mean) ** 2
    return float(np.average(terms, axis=0, weights=weights).mean())
