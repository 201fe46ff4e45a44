"""Early stopping: the rows that are held out for it, and the rule that ends a run."""

from collections.abc import Sequence
from numbers import Integral
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from gpuselect.backend import parameters as p
from gpuselect.backend.partitions import each, keep, over
from gpuselect.backend.partitions.columns import Column, first_reaching
from gpuselect.backend.types import HostArray
from gpuselect.resampling.subsamples import uniforms_at
from gpuselect.trees.fold import Fold
from gpuselect.trees.model import BELOW_ONE
from gpuselect.trees.training import VALIDATION, tree_keys

STOPPING_DOMAINS = {
    "validation_fraction": BELOW_ONE | p.integers(1),
    "n_iter_no_change": p.integers(1),
    "tol": p.reals(0),
}


def draw_validation(fold: Fold, weights: Column, size: float, seed: int) -> Column:
    """A mask of the fold's rows, with a share of each class. The copies of a row stay together."""
    key, labels = tree_keys(seed, range(1), VALIDATION)[0], fold.y if fold.n_classes else None
    drawn = keep(_draw_lots, key, fold.numbers, fold.positions, labels, weights)
    lots, strata, copy_of = (each(itemgetter(i), drawn) for i in range(3))
    sizes = over(np.bincount, strata, None, 1 + max(fold.n_classes, 1))
    share = size / max(sizes[1:].sum(), 1) if isinstance(size, Integral) else size
    quotas = np.minimum(
        np.diff(np.rint(share * (np.cumsum(sizes) - sizes[0])), prepend=0), sizes - 1
    )
    if share >= 1 or not (quotas > 0).any():
        raise ValueError(
            f"validation_fraction={size!r} of {sizes[1:].sum():,} samples leaves no rows to "
            f"{'train on' if share >= 1 else 'validate'}. Change it, or set early_stopping=False."
        )
    last = np.where(quotas > 0, first_reaching(lots, strata, None, quotas[None])[0], -1)
    return keep(lambda lots, strata, of: (lots <= last[strata])[of], lots, strata, copy_of)


def _draw_lots(
    key: int, numbers: HostArray, positions: HostArray, labels: HostArray | None, weights: HostArray
) -> tuple[HostArray, HostArray, HostArray]:
    """Each distinct row's lot and stratum, and which of those rows each row is."""
    _, firsts, copy_of = np.unique(numbers, return_index=True, return_inverse=True)
    strata = np.where(weights[firsts] > 0, 1 if labels is None else labels[firsts] + 1, 0)
    return uniforms_at(key, positions[firsts]), strata, copy_of  # stratum 0 has no weight


def without(weights: HostArray, is_held_out: HostArray) -> HostArray:
    return np.asarray(weights * ~is_held_out)


class Patience(NamedTuple):
    """A run ends when none of the last `n_rounds` scores beats the one before them by `tol`."""

    n_rounds: int
    tol: float

    def rounds_left(self, scores: Sequence[float]) -> int:
        """The fewest more rounds after which the run could end: 0 if it has."""
        for more in range(self.n_rounds):
            reference = len(scores) + more - 1 - self.n_rounds
            if reference >= 0 and not max(scores[reference + 1 :]) > scores[reference] + self.tol:
                return more
        return self.n_rounds
