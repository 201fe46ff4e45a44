"""Resamples of a data set, as counts of its rows: plain, within classes, or of whole groups."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from gpuselect.backend.device import Device
from gpuselect.backend.inputs import on_host
from gpuselect.backend.random import draw_keys
from gpuselect.backend.sparse import is_sparse
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.draws import RowDraws

# Forests draw from stream 0 of a seed, which users often give to the learner and the splitter both.
_RESAMPLE_STREAM, _BLOCK_STREAM = 1, 2


class Units(NamedTuple):
    """What is drawn: rows, or whole groups. They are numbered stratum by stratum."""

    strata_sizes: list[int]
    of_row: HostArray | None
    """None if each row is the unit of its own number."""

    @property
    def total(self) -> int:
        return sum(self.strata_sizes)


def class_codes(y: Any) -> HostArray | None:
    """Each row's index among the classes, or None if `y` is not one column of labels."""
    if y is None or is_sparse(y):
        return None
    y = np.asarray(on_host(y))
    if y.ndim == 0 or y.size != len(y) or (y.dtype.kind == "f" and (y != np.floor(y)).any()):
        return None
    return np.unique(y.ravel(), return_inverse=True)[1]


def find_units(n_rows: int, labels: HostArray | None, stratify: bool, groups: Any) -> Units:
    of_row = None
    if groups is not None:
        groups = check_array(on_host(groups), ensure_2d=False, dtype=None, input_name="groups")
        if groups.shape != (n_rows,):
            raise ValueError(f"groups has shape {groups.shape}, but there are {n_rows} rows.")
        of_row = np.unique(groups, return_inverse=True)[1]
    n_units = n_rows if of_row is None else int(of_row.max()) + 1
    if n_units < 2:
        kind = "rows" if of_row is None else "groups"
        raise ValueError(f"The bootstrap needs at least 2 {kind}; got {n_units}.")
    if not stratify:
        return Units([n_units], of_row)
    if labels is None:
        raise ValueError("stratify=True needs y to be one column of class labels.")
    of_row = np.arange(n_rows) if of_row is None else of_row
    strata = np.empty(n_units, np.int64)
    strata[of_row] = labels
    if (strata[of_row] != labels).any():
        raise ValueError("stratify=True needs each group to hold one class, and some hold several.")
    sizes = np.bincount(strata)
    if sizes.max() < 2:
        raise ValueError("stratify=True leaves nothing to draw: every class has a single member.")
    return Units(sizes.tolist(), np.argsort(np.argsort(strata, kind="stable"))[of_row])


class Resampler:
    """A resample depends on the seed and its own number alone."""

    def __init__(self, device: Device, units: Units, seed: int) -> None:
        self.device, self.units, self._seed = device, units, seed
        self._strata = [RowDraws(device, size, size, None) for size in units.strata_sizes]
        self._unit_of_row = None if units.of_row is None else device.put(units.of_row)

    def counts(self, numbers: Sequence[int], attempt: int = 0) -> Array:
        """How often each of these resamples holds each row: (resamples, rows), on the device."""
        xp, keys = self.device.xp, self._keys(_RESAMPLE_STREAM, numbers, attempt)
        parts = [draws.counts(draw_keys(keys, i)) for i, draws in enumerate(self._strata)]
        counts = parts[0] if len(parts) == 1 else xp.concat(parts, axis=1)
        return counts if self._unit_of_row is None else xp.take(counts, self._unit_of_row, axis=1)

    def blocks(self, n_wanted: int) -> tuple[HostArray, HostArray]:
        """Deal each stratum's units into even, random blocks, or one to a block if they are few.

        Returns the block of each row and the stratum of each block.
        """
        units, blocks = self.units, []
        sizes: list[int] = []
        share = max(n_wanted // len(units.strata_sizes), 2)
        for stratum, size in enumerate(units.strata_sizes):
            n_blocks = size if units.total <= n_wanted else min(size, share)
            order = np.argsort(self._keys(_BLOCK_STREAM, stratum, np.arange(size)))
            blocks.append(sum(sizes) + order % n_blocks)
            sizes.append(n_blocks)
        of_unit = np.concatenate(blocks)
        of_row = of_unit if units.of_row is None else of_unit[units.of_row]
        return of_row, np.repeat(np.arange(len(sizes)), sizes)

    def _keys(self, *path: Any) -> HostArray:
        keys = np.asarray(self._seed)
        for counter in path:
            keys = draw_keys(keys, counter)
        return keys
