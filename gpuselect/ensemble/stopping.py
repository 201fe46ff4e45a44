"""Early stopping: the rows that are held out for it, and the rule that ends a run."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from gpuselect.backend import parameters as p
from gpuselect.backend.types import HostArray
from gpuselect.resampling.subsamples import uniforms
from gpuselect.trees.fold import Fold
from gpuselect.trees.model import BELOW_ONE
from gpuselect.trees.training import VALIDATION, tree_keys

STOPPING_DOMAINS = {
    "validation_fraction": BELOW_ONE | p.integers(1),
    "n_iter_no_change": p.integers(1),
    "tol": p.reals(0),
}


def draw_validation(fold: Fold, weights: HostArray, size: float, seed: int) -> HostArray:
    """A mask of the fold's rows, with a share of each class. The copies of a row stay together."""
    _, firsts, copy_of = np.unique(fold.rows, return_index=True, return_inverse=True)
    lots = uniforms(tree_keys(seed, range(1), VALIDATION)[0], len(fold.rows))[firsts]
    strata = fold.y[firsts] if fold.n_classes else np.zeros(len(firsts), np.intp)
    strata = np.where(weights[firsts] > 0, strata + 1, 0)  # stratum 0 has no weight
    sizes, order = np.bincount(strata), np.argsort(strata + lots)
    share = size / max(sizes[1:].sum(), 1) if isinstance(size, Integral) else size
    quotas = np.diff(np.rint(share * (np.cumsum(sizes) - sizes[0])), prepend=0)
    places = np.empty(len(firsts), np.intp)
    places[order] = np.arange(len(firsts)) - (np.cumsum(sizes) - sizes)[strata[order]]
    is_held_out: HostArray = (places < np.minimum(quotas, sizes - 1)[strata])[copy_of]
    if share >= 1 or not is_held_out.any():
        raise ValueError(
            f"validation_fraction={size!r} of {sizes[1:].sum():,} samples leaves no rows to "
            f"{'train on' if share >= 1 else 'validate'}. Change it, or set early_stopping=False."
        )
    return is_held_out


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
