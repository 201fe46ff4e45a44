"""What every gpuselect estimator has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import inputs
from gpuselect.backend.device import CPU, Device
from gpuselect.backend.parameters import Domain, check_domains, refuse_unsupported
from gpuselect.backend.placement import bytes_of, choose_device, device_of, move, requested_device
from gpuselect.backend.resources import Resources, open_resources
from gpuselect.backend.threads import count_threads
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Dataset, Failure, Family
from gpuselect.resampling.splits import all_rows


class Learner(BaseEstimator, ABC):
    """A thin estimator over a `Family`, which does the fitting."""

    _family: ClassVar[type[Family]]
    _domains: ClassVar[Mapping[str, Domain]]
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]]
    device: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows of `X`, their targets `y` and, optionally, their weights."""
        check_parameters(self)
        data = read_dataset(self, X, y, sample_weight)
        with open_family([self], data, 1, getattr(self, "n_jobs", None)) as family:
            fit_all_rows(family, self)
        return self

    def _check_combination(self) -> None:
        """Refuse parameters that are valid alone and not together."""

    @classmethod
    @abstractmethod
    def _cpu_seconds(
        cls, candidates: Sequence[Any], shape: tuple[int, int], n_splits: int
    ) -> float:
        """Roughly how long one core would take. It only decides what "auto" does."""

    def _predicts_vector(self, y_ndim: int, n_outputs: int) -> bool:
        return y_ndim == 1

    def _home(self) -> Device:
        """The device that holds the fitted model."""
        return CPU

    @contextmanager
    def _predicting(self, X: Any) -> Iterator[tuple[Array, Resources]]:
        """Checked `X`, on the GPU that holds it or else on the device that holds the model."""
        check_is_fitted(self)
        X = inputs.read_features(
            self, X, reset=False, allow_nan=get_tags(self).input_tags.allow_nan
        )
        device = device_of(X) if device_of(X).is_gpu else self._home()
        device = CPU if requested_device(self.device) == "cpu" else device
        with open_resources(device, getattr(self, "n_jobs", None)) as resources:
            yield move(X, device), resources


class Classifier(ClassifierMixin):
    predict: Callable[[Any], Any]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict(X)`."""
        return _score(accuracy_score, y, self.predict(X), sample_weight)


class Regressor(RegressorMixin):
    predict: Callable[[Any], Any]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R2 of `predict(X)`."""
        return _score(r2_score, y, self.predict(X), sample_weight)


def _score(metric: Callable[..., float], *arrays: Any) -> float:
    y, predicted, weights = map(inputs.on_host, arrays)
    return float(metric(y, predicted, sample_weight=weights))


def likeliest(device: Device, probabilities: Array, classes: HostArray) -> Array:
    """Each row's most probable class: on the device, unless only NumPy can hold such labels."""
    best = device.xp.argmax(probabilities, axis=1)
    if classes.dtype.kind in "biuf":
        return device.xp.take(device.put(classes), best)
    return classes[device.to_host(best)]


def check_parameters(learner: Learner) -> None:
    name = type(learner).__name__
    refuse_unsupported(name, vars(learner), learner._unsupported)
    check_domains(name, vars(learner), learner._domains)
    learner._check_combination()


def read_dataset(learner: Learner, X: Any, y: Any, sample_weight: Any) -> Dataset:
    if y is None:
        raise ValueError(
            f"{type(learner).__name__} requires y to be passed, but the target y is None."
        )
    tags: Tags = get_tags(learner)
    probe = copy(learner)  # so that a fit that fails leaves the learner as it was
    X = inputs.read_features(probe, X, reset=True, allow_nan=tags.input_tags.allow_nan)
    y = inputs.read_targets(
        y, numeric=not is_classifier(learner), several=tags.target_tags.multi_output
    )
    if len(y) != X.shape[0]:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {X.shape[0]} rows and y has {len(y)}."
        )
    classes, y = inputs.encode_labels(y) if is_classifier(learner) else (None, y)
    weights = inputs.read_weights(sample_weight, len(y))
    return Dataset(X, y, classes, weights, getattr(probe, "feature_names_in_", None))


@contextmanager
def open_family(
    candidates: Sequence[Learner], data: Dataset, n_splits: int, n_jobs: int | None
) -> Iterator[Family]:
    """The family of `candidates`, which share a class and a `device`, with the data moved there."""
    learner = candidates[0]
    seconds = learner._cpu_seconds(candidates, data.X.shape, n_splits) / count_threads(n_jobs)
    device = choose_device(learner.device, data.X, seconds)
    with open_resources(device, n_jobs) as resources:
        if device is not device_of(data.X):
            resources.require(bytes_of(data.X), "A copy of X", "Use the device that holds it.")
        yield learner._family(replace(data, X=move(data.X, device)), resources)


def fit_all_rows(family: Family, learner: Learner) -> None:
    (batch,) = family.fit([all_rows(len(family.data.y))], [learner])
    if isinstance(batch, Failure):
        raise batch.error
    adopt_model(learner, family, batch, 0)


def adopt_model(learner: Learner, family: Family, batch: Batch, model: int) -> None:
    """Make `learner` the fitted estimator for one model of a batch."""
    for name in [name for name in vars(learner) if name.endswith("_")]:
        delattr(learner, name)
    data = family.data
    learner.n_features_in_, learner.device_ = data.X.shape[1], family.resources.device.name
    if data.feature_names is not None:
        learner.feature_names_in_ = data.feature_names
    if data.classes is not None:
        learner.classes_ = data.classes[batch.classes]
    batch.install(model, learner)
