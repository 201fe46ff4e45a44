"""How far a metric of fixed predictions would move on another test set."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuselect.backend import parameters as p
from gpuselect.backend.inputs import adopt, on_host, read_weights, refuse_dask
from gpuselect.backend.memory import require_host_memory, reuse_freed_memory
from gpuselect.backend.placement import choose_device
from gpuselect.backend.random import seed_of
from gpuselect.backend.resources import Resources, open_resources
from gpuselect.backend.threads import count_threads
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.resampler import Resampler, class_codes, find_units
from gpuselect.search.ledger import summarise
from gpuselect.uncertainty import intervals
from gpuselect.uncertainty.intervals import Interval
from gpuselect.uncertainty.statistic import Statistic, scorer_name

_DOMAINS = {
    "scoring": p.instances(str, "a scorer's name") | p.CALLABLE,
    "method": p.options("percentile", "basic", "bca", "BCa"),
    "n_resamples": p.integers(2),
    "confidence_level": p.PROBABILITY,
    "stratify": p.BOOLEAN,
    "random_state": p.RANDOM_STATE,
    "n_jobs": p.N_JOBS,
    "device": p.DEVICE,
}
# Leaving out this many blocks finds BCa's acceleration to about 0.001, in time linear in the rows.
_JACKKNIFE_BLOCKS = 1000
_SECONDS_PER_COUNT = 5e-9
_BYTES_PER_COUNT, _CPU_BYTES = 96, 2**25


@dataclass(frozen=True)
class BootstrapMetric:
    """The result of `bootstrap_metric`."""

    estimate: float
    """The metric on the rows as they are, or its difference from the baseline's."""
    standard_error: float
    confidence_interval: Interval
    confidence_level: float
    method: str
    device: str
    batched: bool
    """False if the metric was called once for each resample, on the CPU."""
    bootstrap_distribution: HostArray = field(repr=False)
    """Its value on each resample, and NaN where it is undefined."""


def bootstrap_metric(
    y_true: Any,
    y_pred: Any,
    scoring: Any,
    *,
    baseline: Any = None,
    method: str = "bca",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    sample_weight: Any = None,
    stratify: bool = False,
    groups: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    device: str = "auto",
) -> BootstrapMetric:
    """A metric of fixed predictions, with its standard error and a confidence interval.

    Parameters
    ----------
    y_true, y_pred : arrays with an entry for each test row
        `y_pred` holds what the metric reads: labels, targets, or scores or probabilities. Those
        have a column for each class in sorted order, or one for the greater of two classes.
    scoring : str, scorer or callable
        A scorer's name, the result of `make_scorer`, or a function of `y_true` and `y_pred`.
    baseline : array like `y_pred`, default=None
        Another model's predictions. The result is then for the metric of `y_pred` less that of
        `baseline`, both on the same resamples.
    method : "bca", "percentile" or "basic", default="bca"
    n_resamples : int, default=2000
    confidence_level : float, default=0.95
    sample_weight : array, default=None
        Weights for the metric. Rows are drawn with equal chances.
    stratify : bool, default=False
        Draw within each class of `y_true`.
    groups : array, default=None
        Draw whole groups, where rows of one group are not independent.
    random_state : int, RandomState or None, default=None
    n_jobs : int, default=None
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"

    Returns
    -------
    BootstrapMetric
        With `estimate`, `standard_error`, `confidence_interval` and `bootstrap_distribution`.
    """
    p.check_domains("bootstrap_metric", locals(), _DOMAINS)
    refuse_dask("bootstrap_metric", y_true, y_pred)
    require_host_memory(32 * n_resamples, f"Keeping {n_resamples:,} resamples", "Use fewer.")
    y, method = _read_rows(y_true, "y_true"), method.lower()
    given = {"y_pred": y_pred} | ({} if baseline is None else {"baseline": baseline})
    predictions = [_read_rows(values, name, len(y)) for name, values in given.items()]
    weights = read_weights(sample_weight, len(y))
    units = find_units(len(y), class_codes(y) if stratify else None, stratify, groups)
    seconds = _SECONDS_PER_COUNT * len(y) * n_resamples / count_threads(n_jobs)
    place = choose_device(
        device, adopt(y_pred), seconds * bool(scorer_name(scoring, predictions[0]))
    )
    with open_resources(place, n_jobs) as resources:
        statistics = [Statistic(place, scoring, y, values, weights) for values in predictions]
        job = _Job(resources, statistics, Resampler(place, units, seed_of(random_state)), len(y))
        estimate = _difference([statistic.estimate() for statistic in statistics])
        if not np.isfinite(estimate):
            raise ValueError(f"The metric is {estimate} on the rows as they are.")
        distribution = job.evaluate(n_resamples, job.resampler.counts)
        values = _defined(distribution, sum((one.errors for one in statistics), Counter()))
        interval = _interval(job, method, confidence_level, values, estimate)
    error = float(values.std(ddof=1))
    where = (place.name if job.is_batched else "cpu"), job.is_batched
    return BootstrapMetric(
        estimate, error, interval, confidence_level, method, *where, distribution
    )


def _read_rows(values: Any, name: str, n_rows: int | None = None) -> HostArray:
    array = np.asarray(on_host(values))
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must be a dense array of 1 or 2 dimensions; got {array.shape}.")
    if n_rows not in (None, len(array)):
        raise ValueError(f"{name} has {len(array)} rows, but y_true has {n_rows}.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _difference(values: list[Any]) -> Any:
    return values[0] - sum(values[1:])


@dataclass
class _Job:
    resources: Resources
    statistics: list[Statistic]
    resampler: Resampler
    n_rows: int

    @property
    def is_batched(self) -> bool:
        return all(statistic.is_batched for statistic in self.statistics)

    def evaluate(self, n_sets: int, counts_of: Callable[[range], Array]) -> HostArray:
        resources, set_bytes = self.resources, _BYTES_PER_COUNT * self.n_rows
        resources.require(set_bytes, f"A resample of {self.n_rows:,} rows", "Use fewer rows.")

        def of_chunk(chunk: slice) -> Any:
            counts = counts_of(range(n_sets)[chunk])
            return _difference([statistic.of(counts) for statistic in self.statistics])

        reuse_freed_memory(min(resources.budget, n_sets * set_bytes))
        chunks = resources.chunks(n_sets, set_bytes, _CPU_BYTES)
        if not self.is_batched:  # the user's function may not be safe on threads
            return np.concatenate(list(map(of_chunk, chunks)))
        return np.concatenate(resources.map_blas(of_chunk, chunks))

    def acceleration(self) -> float:
        device, xp = self.resources.device, self.resources.xp
        block_of_row, strata = self.resampler.blocks(_JACKKNIFE_BLOCKS)
        blocks = device.put(block_of_row.astype(np.int32))

        def without(numbers: range) -> Array:
            return xp.astype(blocks != device.put(np.array(numbers, np.int32))[:, None], xp.int32)

        return intervals.acceleration_of(self.evaluate(len(strata), without), strata)


def _defined(distribution: HostArray, errors: Counter[str]) -> HostArray:
    values: HostArray = distribution[np.isfinite(distribution)]
    if len(values) < len(distribution):
        count = f"{len(distribution) - len(values)} of {len(distribution)} resamples"
        advice = summarise(errors) or "If they lack a class, stratify=True avoids that."
        if len(values) < 2:
            raise ValueError(f"The metric is undefined on {count}.\n{advice}")
        message = f"The metric is undefined on {count}, which are left out.\n{advice}"
        warnings.warn(message, stacklevel=3)
    return values


def _interval(
    job: _Job, method: str, confidence_level: float, values: HostArray, estimate: float
) -> Interval:
    levels = intervals.central_levels(confidence_level)
    if intervals.do_not_vary(values):
        warnings.warn(
            "The metric is the same on every resample, so the interval has no width. The "
            "bootstrap cannot show an error that these rows never make.",
            stacklevel=3,
        )
    elif method == "bca":
        corrected = intervals.bca_levels(levels, values, estimate, job.acceleration())
        if corrected is None:
            raise ValueError(
                "The resamples are too biased or too skewed for BCa's correction. Use more of "
                'them, or method="percentile".'
            )
        levels = corrected
    interval = intervals.quantile_interval(values, levels)
    return intervals.reflected(interval, estimate) if method == "basic" else interval
