"""An estimator whose `fit` is a batch of one, and the steps of it that a search shares."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, column_or_1d, get_tags

from gpuselect.backend import inputs, progress
from gpuselect.backend.coding import has_labels
from gpuselect.backend.device import CPU
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.parameters import Domain, check_domains, refuse_unsupported
from gpuselect.backend.partitions import is_dask
from gpuselect.backend.placement import choose_device
from gpuselect.backend.resources import Resources, count_halving, open_resources
from gpuselect.backend.streaming import Streamed, is_mapped
from gpuselect.backend.threads import count_threads
from gpuselect.backend.types import Array
from gpuselect.batches import Batch, Dataset, Failure, Family, NothingToAdd
from gpuselect.model import Model, place_features
from gpuselect.rows.dataset import SpreadDataset
from gpuselect.rows.reading import read_spread
from gpuselect.rows.streaming import StreamedFamily, is_large_map, is_too_large, read_streamed

CONVERGENCE_ADVICE = "Raise max_iter, or use a stronger penalty."


class Learner(Model, ABC):
    """A thin estimator over a `Family`, which does the fitting."""

    _family: ClassVar[Callable[..., Family]]
    _spread_family: ClassVar[Callable[..., Family] | None] = None
    """For rows that lie in partitions."""
    _domains: ClassVar[Mapping[str, Domain]]
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows of `X`, their targets `y` and, optionally, their weights."""
        check_parameters(self)
        if is_dask(X):
            require_spread_family(self)
            data: Dataset = read_spread(self, X, y, sample_weight, reset=not self._is_warm())
        else:
            data = read_dataset(self, X, y, sample_weight)
        with open_family([self], data, 1, getattr(self, "n_jobs", None)) as family:
            try:
                converged = fit_all_rows(family, self)
            except NothingToAdd:
                message = (
                    "Warm-start fitting without increasing n_estimators does not fit new trees."
                )
                warnings.warn(message, stacklevel=2)
                return self
        if not converged:
            message = f"{type(self).__name__} did not converge. {CONVERGENCE_ADVICE}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _check_combination(self) -> None:
        """Refuse parameters that are valid alone and not together."""

    @classmethod
    @abstractmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        """Roughly how long one core would take. It only decides what "auto" does."""

    @abstractmethod
    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        """A key that sorts simpler models first. It starts with the rank of the kind of model."""

    def _row_bytes(self, n_features: int) -> int:
        """What a fit in memory needs for each row, besides X."""
        return 0

    def _has_out_of_bag(self) -> bool:
        """Whether its batches can `respond_out_of_bag`."""
        return False

    def _predicts_vector(self, y_ndim: int, n_outputs: int) -> bool:
        return y_ndim == 1


def is_batched(estimator: Any) -> bool:
    """A subclass that names no family of its own is not, since it may fit in its own way."""
    kind = type(estimator)
    is_known = kind.__module__.startswith("gpuselect.") or "_family" in vars(kind)
    return isinstance(estimator, Learner) and is_known


def check_parameters(learner: Learner) -> None:
    name = type(learner).__name__
    refuse_unsupported(name, vars(learner), learner._unsupported)
    check_domains(name, vars(learner), learner._domains)
    learner._check_combination()


def require_spread_family(learner: Learner) -> Callable[..., Family]:
    if learner._spread_family is None:
        raise NotSupportedError(f"{learner!r} cannot be fitted on Dask partitions.")
    return learner._spread_family


def read_dataset(learner: Model, X: Any, y: Any, sample_weight: Any) -> Dataset:
    inputs.refuse_dask(type(learner).__name__, X)
    inputs.refuse_dask("A fit on a local X", y, sample_weight)
    tags: Tags = get_tags(learner)
    probe = copy(learner)  # so that a fit that fails leaves the learner as it was
    reset = not learner._is_warm()
    if is_large_map(X) and (reset or not has_labels(learner._coding)):
        X = read_streamed(probe, X, reset)
    else:
        X = probe._read_features(X, reset=reset)
    has_classes = tags.estimator_type == "classifier"
    y = inputs.read_targets(y, numeric=not has_classes, several=tags.target_tags.multi_output)
    if len(y) != X.shape[0]:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {X.shape[0]} rows and y has {len(y)}."
        )
    if has_classes and y.shape[1:] == (1,):
        y = column_or_1d(y, warn=True)
    classes, y = inputs.encode_labels(y) if has_classes else (None, y)
    weights = inputs.read_weights(sample_weight, len(y))
    return Dataset(X, y, classes, weights, getattr(probe, "feature_names_in_", None), probe._coding)


def place_data(learner: Learner, data: Dataset, resources: Resources) -> Dataset:
    """`place_features`, unless X is too large for the device and `learner` can do without."""
    X = data.X
    is_apart = isinstance(X, Streamed) or is_mapped(X)
    is_apart |= resources.device.is_gpu and isinstance(X, np.ndarray)
    has_one_output = data.classes is None or data.classes.ndim == 1
    can_stream = learner._streams or (learner._spread_family and has_one_output)
    if is_apart and can_stream and is_too_large(X, resources, learner._row_bytes(X.shape[1])):
        return replace(data, X=X if isinstance(X, Streamed) else Streamed(X))
    return replace(data, X=place_features(learner, X, resources))


@contextmanager
def open_family(
    candidates: Sequence[Learner],
    data: Dataset,
    n_splits: int,
    n_jobs: int | None,
    seed: int | None = None,
) -> Iterator[Family]:
    """The family of `candidates`, which share a class and a `device`, with the data moved there."""
    learner = candidates[0]
    if isinstance(data, SpreadDataset):
        # One thread, since Dask's current client is a thread's own.
        with open_resources(CPU, 1) as resources:
            yield require_spread_family(learner)(data, resources, seed)
        return
    seconds = learner._cpu_seconds(candidates, data.X, n_splits) / count_threads(n_jobs)
    with open_resources(choose_device(learner.device, data.X, seconds), n_jobs) as resources:
        data = place_data(learner, data, resources)
        is_in_chunks = isinstance(data.X, Streamed) and not learner._streams
        yield (StreamedFamily if is_in_chunks else learner._family)(data, resources, seed)


def halved(family: Family, n_halvings: int) -> Family:
    """One that starts afresh, with batches that are halved so many times."""
    return type(family)(family.data, replace(family.resources, n_halvings=n_halvings), family.seed)


def fit_all_rows(family: Family, learner: Learner) -> bool:
    """Returns whether the solver converged."""
    while True:
        try:
            with progress.part(0):  # a search's bar counts only the fits that it scores
                return _fit_all_rows(family, learner)
        except MemoryError as error:
            family = halved(family, count_halving(family.resources.n_halvings, error))


def _fit_all_rows(family: Family, learner: Learner) -> bool:
    (batch,) = family.fit([family.data.plain_split()], [learner])
    if isinstance(batch, Failure):
        raise batch.error
    adopt_model(learner, family, batch, 0)
    return not batch.unconverged()


def replace_fitted(estimator: Any, fitted: Mapping[str, Any]) -> None:
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
    vars(estimator).update(fitted)


def adopt_model(learner: Learner, family: Family, batch: Batch, model: int) -> None:
    """Make `learner` the fitted estimator for one model of a batch."""
    data = family.data
    replace_fitted(learner, {"device_": data.device_name or family.resources.device.name})
    adopt_columns(learner, data)
    if data.classes is not None:
        learner.classes_ = data.classes[batch.classes]
    batch.install(model, learner)


def adopt_columns(model: Model, data: Dataset) -> None:
    """Make `model` read its input as `data` was read."""
    model.n_features_in_, model._coding = data.X.shape[1], data.coding
    if data.feature_names is not None:
        model.feature_names_in_ = data.feature_names
