"""The protocol between a learner and the search. The search knows no learner by name.

A learner's `Family` takes splits and candidates, groups what can be shared, and yields a `Batch`
of fitted models for each split and group. A plain `fit` is one split and one candidate.

Rows that lie in partitions go to a learner's `_spread_family`. Its data is a `SpreadDataset`, its
splits hold `RowSet`s in place of row numbers, and its batches can be `placed` beside the rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from gpuselect.backend.coding import Coding
from gpuselect.backend.random import seed_of
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.splits import Split, all_rows


@dataclass(frozen=True)
class Dataset:
    """Checked input. `X` is on the job's device. The rest is small, and stays on the host."""

    X: Array
    y: HostArray
    """Targets as float64, or indices into `classes`."""
    classes: HostArray | None
    """With several outputs, a class is a row of labels."""
    weights: HostArray | None
    feature_names: HostArray | None
    coding: Coding = field(default_factory=dict)
    """The columns that hold categories."""
    device_name: str = ""
    """Where the rows are worked on, if not on the job's own device."""

    def plain_split(self) -> Split:
        """The one that a plain `fit` trains on."""
        return all_rows(len(self.y))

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
    def respond(self, X: Array, rows: HostArray | None, models: slice) -> Array:
        """Class probabilities or predicted targets of `X[rows]`: (models, rows, outputs)."""

    def decide(self, X: Array, rows: HostArray | None, models: slice) -> Array | None:
        """The decision function, shaped like `respond`, of models that have one.

        Two classes have one output, which is positive for the second.
        """
        return None

    def respond_out_of_bag(self, models: slice) -> Array:
        """`respond` to the training rows, each by the members that did not train on it, or NaN."""
        raise NotImplementedError

    def unconverged(self) -> list[int]:
        """The models whose solver stopped short of its tolerance."""
        return []

    @abstractmethod
    def install(self, model: int, estimator: Any) -> None:
        """Give `estimator`, one of the model's candidates, its fitted attributes."""

    def placed(self, resources: Resources) -> "Batch":
        """A copy that can `respond` and `decide` on that device, and holds no more than that needs.

        A family that fits partitioned rows must give it: the copy is pickled and sent to them.
        """
        raise NotImplementedError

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


class NothingToAdd(Exception):
    """A fit under `warm_start` asks for no more members than there are."""


class LeftOut(NamedTuple):
    """For a run of rows, what models fitted on all the other rows say of each."""

    rows: slice
    members: list[list[int]]
    outputs: Array
    """Predicted targets, or the decision function: (models, rows, outputs)."""
    is_sound: HostArray
    """For each row. The others have no closed form, and must be fitted."""


class Family(ABC):
    """Fits one kind of learner on one data set. `seed` stands in for `random_state=None`."""

    shares_splits: ClassVar[bool] = False
    """Whether splits that are fitted together cost much less than they would apart."""

    def __init__(self, data: Dataset, resources: Resources, seed: int | None = None) -> None:
        self.data, self.resources, self.seed = data, resources, seed

    @abstractmethod
    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        """Cover each split and candidate once. `splits` is read lazily, and only once."""

    @abstractmethod
    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        """The number of fits that each split needs, and what the candidates share, in words."""

    def groups(self, candidates: Sequence[Any]) -> list[list[int]]:
        """The candidates that share fits, and so are sent to the same worker."""
        return [list(range(len(candidates)))]

    def seed_for(self, candidate: Any) -> int:
        if candidate._is_warm():
            return int(candidate._seed)
        if candidate.random_state is None:
            self.seed = seed_of(None) if self.seed is None else self.seed
            return self.seed
        # A generator is copied, as `clone` copies it, so that every fit sees the same one.
        return seed_of(deepcopy(candidate.random_state))

    def leaves_one_out(self, candidates: Sequence[Any]) -> bool:
        """Whether `leave_one_out` has a closed form for these candidates."""
        return False

    def leave_one_out(self, candidates: Sequence[Any], use: Callable[[LeftOut], None]) -> None:
        """Cover each row and candidate once. `use` may be called from several threads."""
        raise NotImplementedError
