"""What every estimator has in common: reading its input, predicting and scoring."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import inputs
from gpuselect.backend.coding import Coding
from gpuselect.backend.device import CPU, Device
from gpuselect.backend.parameters import as_key
from gpuselect.backend.partitions import is_dask
from gpuselect.backend.placement import bytes_of, device_of, move, requested_device
from gpuselect.backend.resources import Resources, open_resources
from gpuselect.backend.streaming import Streamed
from gpuselect.backend.types import Array, HostArray
from gpuselect.metrics.outcome import best_class
from gpuselect.rows.predicting import score_spread


class Model(BaseEstimator):
    """An estimator that runs on a device."""

    device: str
    _coding: Coding = {}  # noqa: RUF012  (replaced by a fit, and never changed)
    _streams: ClassVar[bool] = False
    """Whether its family reads X only by `Device.take_rows`, and so can be given it `Streamed`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the constructor's signature again for every `clone`."""
        return list(super()._get_param_names())

    def _home(self) -> Device:
        """The device that holds the fitted model."""
        return CPU

    def _is_warm(self) -> bool:
        """Whether the next fit adds to the last."""
        return bool(getattr(self, "warm_start", False)) and hasattr(self, "n_features_in_")

    def _needs_dense(self) -> bool:
        return False

    def _reading(self) -> tuple[Any, ...]:
        """Equal for models that can share one checked copy of the input, and one family."""
        allow_nan, categorical = get_tags(self).input_tags.allow_nan, self._categorical()
        return type(self), allow_nan, self._needs_dense(), as_key(categorical)

    def _categorical(self) -> Any:
        """The `categorical_features` that the model reads its input by."""
        return None

    def _read_features(self, X: Any, *, reset: bool) -> Array:
        allow_nan, categorical = get_tags(self).input_tags.allow_nan, self._categorical()
        return inputs.read_coded_features(
            self, X, reset=reset, allow_nan=allow_nan, categorical=categorical
        )

    @contextmanager
    def _predicting(self, X: Any, is_checked: bool = False) -> Iterator[tuple[Array, Resources]]:
        """Checked `X`, on the GPU that holds it or else on the device that holds the model."""
        if "n_features_in_" not in vars(self):
            check_is_fitted(self)
        if not is_checked:
            inputs.refuse_dask(f"This method of {type(self).__name__}", X)
            X = self._read_features(X, reset=False)
        device = device_of(X) if device_of(X).is_gpu else self._home()
        device = CPU if requested_device(self.device) == "cpu" else device
        with open_resources(device, getattr(self, "n_jobs", None)) as resources:
            yield place_features(self, X, resources), resources


class Classifier(ClassifierMixin):
    predict: Callable[[Any], Any]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict(X)`."""
        if is_dask(X):
            return score_spread(self, X, y, sample_weight, "accuracy")
        return score_on_host(accuracy_score, y, self.predict(X), sample_weight)


class Regressor(RegressorMixin):
    predict: Callable[[Any], Any]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R2 of `predict(X)`."""
        if is_dask(X):
            return score_spread(self, X, y, sample_weight, "r2")
        return score_on_host(r2_score, y, self.predict(X), sample_weight)


def score_on_host(metric: Callable[..., float], *arrays: Any) -> float:
    y, predicted, weights = map(inputs.on_host, arrays)
    return float(metric(y, predicted, sample_weight=weights))


def likeliest(device: Device, scores: Array, classes: HostArray) -> Array:
    """Each row's best class: on the device, unless only NumPy can hold such labels."""
    best = best_class(device.xp, scores)
    if len(classes) == 1:
        best = device.xp.zeros_like(best)
    if classes.dtype.kind in "biuf":
        return device.xp.take(device.put(classes), best)
    return classes[device.to_host(best)]


def place_features(model: Model, X: Array, resources: Resources) -> Array:
    """Checked `X`, on the job's device and in the form that `model` reads."""
    if isinstance(X, Streamed):
        if X.dtype != X.source.dtype:
            resources.require(bytes_of(X), "A copy of X as floats", "Store it as floats.")
        X = X.read(slice(None))
    if resources.device is not device_of(X):
        resources.require(bytes_of(X), "A copy of X", "Use the device that holds it.")
    X = move(X, resources.device)
    return resources.densify(X) if model._needs_dense() else X
