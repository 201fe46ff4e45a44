"""The local splitter's own splits, for rows that stay in their partitions.

Unshuffled folds are worked out from the partitions' sizes and class counts. Any other splitter is
run here on row numbers. One that reads the classes or the groups cares only for each row's rank
among its kind, so it is given the kinds of each partition side by side, rebuilt from their counts.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import model_selection as ms

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import HostArray
from gpuselect.resampling.bootstrap import Bootstrap
from gpuselect.resampling.splits import Split, check_splits
from gpuselect.rows.dataset import SpreadDataset
from gpuselect.rows.row_sets import Kinds, of_listed, of_ranges, of_runs, split_of

_BY_POSITION = {
    ms.KFold,
    ms.RepeatedKFold,
    ms.ShuffleSplit,
    ms.TimeSeriesSplit,
    ms.PredefinedSplit,
    Bootstrap,
    type(ms.check_cv([])),  # a list of splits
}
_BY_CLASS = {ms.StratifiedKFold, ms.RepeatedStratifiedKFold, ms.StratifiedShuffleSplit}
_BY_GROUP = {
    ms.GroupKFold,
    ms.GroupShuffleSplit,
    ms.LeaveOneGroupOut,
    ms.LeavePGroupsOut,
    ms.StratifiedGroupKFold,
}
_BYTES_PER_LISTED_ROW = 48
# With fewer rows outside the largest class, a bootstrap may replace a draw of one class.
_ROWS_THAT_EVERY_DRAW_MEETS = 100


def check_splitter(cv: Any, is_classifier: bool, has_groups: bool) -> None:
    """Refuse one that cannot give its local splits here."""
    name = f"cv={cv!r}" if isinstance(cv, str) else type(cv).__name__
    if not isinstance(cv, Iterator) and type(cv) not in _BY_POSITION | _BY_CLASS | _BY_GROUP:
        raise NotSupportedError(
            f"{name} cannot assign folds inside Dask partitions. Use k-fold, shuffled, stratified, "
            "grouped or time-series splits, or pass the splits' row numbers as cv."
        )
    if _reads_classes(cv) and not is_classifier:
        raise NotSupportedError(f"On Dask partitions, {name} can stratify only a classifier's y.")
    if type(cv) is Bootstrap and has_groups:
        raise NotSupportedError("On Dask partitions, Bootstrap cannot draw whole groups.")


def reads_groups(cv: Any) -> bool:
    return type(cv) in _BY_GROUP


def _reads_classes(cv: Any) -> bool:
    is_stratified = type(cv) is Bootstrap and cv.stratify
    return is_stratified or type(cv) in _BY_CLASS | {ms.StratifiedGroupKFold}


def spread_splits(cv: Any, data: SpreadDataset, resources: Resources) -> Iterator[Split]:
    if type(cv) is ms.TimeSeriesSplit:
        return _time_series(cv, data.starts)
    if type(cv) is ms.KFold and not cv.shuffle:
        return _consecutive(cv.n_splits, data.starts)
    if type(cv) is ms.StratifiedKFold and not cv.shuffle:
        return _stratified(cv.n_splits, data.starts, data.kinds)
    advice = "Unshuffled KFold, StratifiedKFold and TimeSeriesSplit list no rows."
    what = f"Listing the rows of the splits of {type(cv).__name__}"
    resources.require(_BYTES_PER_LISTED_ROW * len(data.y), what, advice)
    return _listed(cv, data)


def count_splits(cv: Any, data: SpreadDataset) -> int:
    if type(cv) in (ms.LeaveOneGroupOut, ms.LeavePGroupsOut):
        groups = [part.groups for part in data.kinds if part.groups is not None]
        return int(cv.get_n_splits(groups=np.concatenate(groups) if groups else None))
    return int(cv.get_n_splits())


def _require_rows(n_splits: int, n_rows: int) -> None:
    if n_splits > n_rows:
        raise ValueError(
            f"Cannot have number of splits n_splits={n_splits} greater than the number of "
            f"samples: n_samples={n_rows}."
        )


def _dealt(n_rows: Any, n_splits: int) -> HostArray:
    """How many of the first `n_rows` go to each fold, when they are dealt in turn."""
    return np.asarray(np.add.outer(n_rows, n_splits - 1 - np.arange(n_splits)) // n_splits)


def _consecutive(n_splits: int, starts: HostArray) -> Iterator[Split]:
    n_rows = int(starts[-1])
    _require_rows(n_splits, n_rows)
    ends = np.cumsum([0, *_dealt(n_rows, n_splits)]).tolist()
    for i in range(n_splits):
        train = of_ranges(starts, (0, ends[i]), (ends[i + 1], n_rows))
        yield split_of(i, train, of_ranges(starts, (ends[i], ends[i + 1])))


def _stratified(n_splits: int, starts: HostArray, kinds: list[Kinds]) -> Iterator[Split]:
    """scikit-learn deals the rows class by class, and gives each fold a run of each class."""
    _require_rows(n_splits, int(starts[-1]))
    order = list(dict.fromkeys(np.concatenate([part.y for part in kinds]).tolist()))
    counts = np.zeros((len(kinds), len(order)), np.int64)
    for of_part, part in zip(counts, kinds, strict=True):
        of_part[part.y] = part.sizes
    totals, earlier = counts.sum(axis=0), np.cumsum(counts, axis=0) - counts
    _check_class_sizes(n_splits, totals)
    ends = np.zeros((len(order), n_splits + 1), np.int64)
    ends[order, 1:] = np.diff(_dealt(np.cumsum([0, *totals[order]]), n_splits), axis=0).cumsum(1)
    for i in range(n_splits):
        train, test = [], []
        for part, before in zip(kinds, earlier, strict=True):
            ranks = np.clip(ends[part.y, i : i + 2] - before[part.y, None], 0, part.sizes[:, None])
            test.append(ranks + (np.cumsum(part.sizes) - part.sizes)[:, None])
            train.append(np.concatenate([[0], test[-1].ravel(), [part.sizes.sum()]]))
        yield split_of(i, of_runs(starts, train, True), of_runs(starts, test, True))


def _check_class_sizes(n_splits: int, sizes: HostArray) -> None:
    if n_splits > sizes.max():
        raise ValueError(
            f"n_splits={n_splits} cannot be greater than the number of members in each class."
        )
    if n_splits > sizes.min():
        warnings.warn(
            f"The least populated class in y has only {sizes.min()} members, which is less than "
            f"n_splits={n_splits}.",
            stacklevel=2,
        )


def _time_series(cv: Any, starts: HostArray) -> Iterator[Split]:
    n_rows = int(starts[-1])
    size = n_rows // (cv.n_splits + 1) if cv.test_size is None else cv.test_size
    if cv.n_splits >= n_rows or n_rows - cv.gap <= size * cv.n_splits:
        raise ValueError(
            f"Too many splits={cv.n_splits} for number of samples={n_rows} with test_size={size} "
            f"and gap={cv.gap}."
        )
    for i, first in enumerate(range(n_rows - cv.n_splits * size, n_rows, size)):
        stop = first - cv.gap
        train = of_ranges(starts, (stop - (cv.max_train_size or stop), stop))
        yield split_of(i, train, of_ranges(starts, (first, first + size)))


def _listed(cv: Any, data: SpreadDataset) -> Iterator[Split]:
    n_rows, is_by_kind = len(data.y), _reads_classes(cv) or reads_groups(cv)
    if type(cv) is Bootstrap and data.classes is not None and not is_by_kind:
        _require_common_classes(data.kinds)
    columns = _stand_ins(data.kinds) if is_by_kind else ()
    pairs = cv if isinstance(cv, Iterator) else cv.split(np.empty((n_rows, 0)), *columns)
    is_shuffled = type(cv) is ms.StratifiedShuffleSplit
    for number, *sets in check_splits(pairs, n_rows):
        yield split_of(number, *(of_listed(data.starts, r, is_by_kind, is_shuffled) for r in sets))


def _stand_ins(kinds: list[Kinds]) -> tuple[HostArray, HostArray | None]:
    """y and the groups, with each partition's rows sorted by kind."""
    y, groups, sizes = zip(*kinds, strict=True)
    repeats = np.concatenate(sizes)
    of_rows = None if groups[0] is None else np.repeat(np.concatenate(groups), repeats)
    return np.repeat(np.concatenate(y), repeats), of_rows


def _require_common_classes(kinds: list[Kinds]) -> None:
    y, _, sizes = zip(*kinds, strict=True)
    totals = np.bincount(np.concatenate(y), np.concatenate(sizes))
    if totals.sum() - totals.max() < _ROWS_THAT_EVERY_DRAW_MEETS:
        raise NotSupportedError(
            f"On Dask partitions, Bootstrap needs {_ROWS_THAT_EVERY_DRAW_MEETS} rows outside the "
            "largest class, or stratify=True."
        )
