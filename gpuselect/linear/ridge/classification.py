"""Ridge classifiers in a search: ridge regression on a target of 1 or -1 for each class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpuselect.backend.memory import require_host_memory
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import HostArray
from gpuselect.batches import Batch, Dataset, Failure, LeftOut
from gpuselect.class_weights import class_factors
from gpuselect.linear.batch import LinearBatch
from gpuselect.linear.family import LinearFamily
from gpuselect.linear.ridge.family import RidgeFamily
from gpuselect.resampling.splits import Split


class RidgeClassifierFamily(LinearFamily):
    def __init__(self, data: Dataset, resources: Resources, seed: int | None = None) -> None:
        super().__init__(data, resources, seed)
        assert data.classes is not None
        self._labels = data.classes
        self._last: tuple[bytes, RidgeFamily] | None = None

    def _fit(self, splits: Iterator[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        for window in self.windows(splits, 32 * self.n_rows_here):
            for indices in _by_class_weight(candidates):
                group = [candidates[i] for i in indices]
                runs: dict[bytes, tuple[HostArray, list[Split]]] = {}
                for split in window:
                    try:
                        factors = self._factors(group[0].class_weight, split.train)
                    except ValueError as error:
                        yield Failure(split.number, indices, error)
                    else:
                        runs.setdefault(factors.tobytes(), (factors, []))[1].append(split)
                for factors, run in runs.values():
                    for batch in self._regression(factors).fit(run, group):
                        yield self._as_classifiers(batch, indices)

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        family, groups = self._regression(np.ones(len(self._labels))), _by_class_weight(candidates)
        plans = [family.sharing([candidates[i] for i in indices]) for indices in groups]
        return sum(n for n, _ in plans), list({line: None for _, lines in plans for line in lines})

    def leaves_one_out(self, candidates: Sequence[Any]) -> bool:
        """Not if leaving a row out changes the classes or their weights."""
        if len(self._labels) < 2 or np.bincount(self.data.y).min() < 2:
            return False
        for indices in _by_class_weight(candidates):
            group = [candidates[i] for i in indices]
            try:
                factors = self._factors(group[0].class_weight, np.arange(len(self.data.y)))
            except ValueError:
                return False
            if group[0].class_weight == "balanced" or not self._regression(factors).leaves_one_out(
                group
            ):
                return False
        return True

    def leave_one_out(self, candidates: Sequence[Any], use: Callable[[LeftOut], None]) -> None:
        def deliver(indices: list[int], part: LeftOut) -> None:
            use(part._replace(members=_among(indices, part.members)))

        rows = np.arange(len(self.data.y))
        for indices in _by_class_weight(candidates):
            group = [candidates[i] for i in indices]
            family = self._regression(self._factors(group[0].class_weight, rows))
            family.leave_one_out(group, partial(deliver, indices))

    def _factors(self, class_weight: Any, rows: HostArray) -> HostArray:
        """As in scikit-learn, "balanced" evens out the classes' counts and not their weights."""
        sizes, factors = self.class_sizes(rows)[0], np.ones(len(self._labels))
        (present,) = np.nonzero(sizes)
        factors[present] = class_factors(class_weight, self._labels[present], sizes[present])
        return factors

    def _regression(self, factors: HostArray) -> RidgeFamily:
        """The last one is kept, with the moments that a refit needs."""
        if self._last is None or self._last[0] != factors.tobytes():
            self._last = factors.tobytes(), self._open_regression(factors)
        return self._last[1]

    def _open_regression(self, factors: HostArray) -> RidgeFamily:
        what = f"A fit of {len(factors):,} classes on {len(self.data.y):,} rows"
        require_host_memory(9 * len(factors) * len(self.data.y), what, "Use fewer of either.")
        signs, weights = signed(self.data.y, self.data.weights, factors)
        return RidgeFamily(
            replace(self.data, y=signs, classes=None, weights=weights), self.resources
        )

    def _as_classifiers(self, batch: Batch | Failure, indices: list[int]) -> Batch | Failure:
        """Keep the outputs of the classes that the training rows have."""
        if isinstance(batch, Failure):
            return batch._replace(candidates=[indices[i] for i in batch.candidates])
        assert isinstance(batch, LinearBatch)
        device, (coef, intercept, progress, _) = self.resources.device, batch.solution
        (classes,) = np.nonzero(self.class_sizes(batch.split.train)[0])
        kept = classes if len(classes) > 2 else classes[-1:] * (len(self._labels) > 2)
        coef, intercept = (device.xp.take(a, device.put(kept), axis=1) for a in (coef, intercept))
        if len(classes) == 1:
            coef, intercept = coef * 0.0, intercept * 0.0 - 1.0
        progress = None if progress is None else progress[:, kept]
        solution = batch.solution._replace(coef=coef, intercept=intercept, progress=progress)
        members = _among(indices, batch.members)
        return replace(batch, members=members, classes=classes, solution=solution, moments=None)


def signed(
    y: HostArray, weights: HostArray | None, factors: HostArray
) -> tuple[HostArray, HostArray | None]:
    """The regression's targets and weights. `factors` has one for each class."""
    signs = np.where(y[:, None] == np.arange(int(len(factors) == 2), len(factors)), 1.0, -1.0)
    if (factors != 1).any():
        weights = factors[y] * (1 if weights is None else weights)
    return signs, weights


def _by_class_weight(candidates: Sequence[Any]) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for index, candidate in enumerate(candidates):
        groups.setdefault(repr(candidate.class_weight), []).append(index)
    return list(groups.values())


def _among(indices: list[int], members: list[list[int]]) -> list[list[int]]:
    return [[indices[i] for i in model] for model in members]
