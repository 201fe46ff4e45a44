"""The protocol between a learner and the search. The search knows no learner by name.

A learner's `Family` takes splits and candidates, groups what can be shared, and yields a `Batch`
of fitted models for each split and group. A plain `fit` is one split and one candidate.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.splits import Split


@dataclass(frozen=True)
class Dataset:
    """Checked input. `X` is on the job's device. The rest is small, and stays on the host."""

    X: Array
    y: HostArray
    """Targets as float64, or indices into `classes`."""
    classes: HostArray | None
    weights: HostArray | None
    feature_names: HostArray | None

    def weights_of(self, rows: HostArray) -> HostArray | None:
        return None if self.weights is None else self.weights[rows]


@dataclass
class Batch(ABC):
    """Models fitted on the training rows of one split."""

    split: Split
    members: list[list[int]]
    """For each model, the candidates that it stands for."""
    classes: HostArray | None
    """The classes among the training rows, as indices into the data set's."""
    seconds: float

    @abstractmethod
    def respond(self, rows: HostArray, models: slice) -> Array:
        """Class probabilities or predicted targets, on the device: (models, rows, outputs)."""

    @abstractmethod
    def install(self, model: int, estimator: Any) -> None:
        """Give `estimator`, one of the model's candidates, its fitted attributes."""

    def response_bytes(self) -> int:
        """Memory that `respond` needs for each model, besides its result."""
        return 0

    def mean_squared_errors(self, on_training_rows: bool, models: slice) -> Array | None:
        """(models, outputs), weighted as the fit was, if known without a pass over the rows."""
        return None


class Failure(NamedTuple):
    """Candidates that cannot be fitted on a split."""

    split_number: int
    candidates: list[int]
    error: Exception


class Family(ABC):
    """Fits one kind of learner on one data set."""

    def __init__(self, data: Dataset, resources: Resources) -> None:
        self.data, self.resources = data, resources

    @abstractmethod
    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        """Cover each split and candidate once. `splits` is read lazily, and only once."""

    @abstractmethod
    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        """The number of fits that each split needs, and what the candidates share, in words."""
