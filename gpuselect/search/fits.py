"""A learner's batch of fitted models, as the search sees it."""

from copy import copy
from dataclasses import dataclass
from typing import Any

from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Family
from gpuselect.learner import Learner, adopt_model
from gpuselect.resampling.splits import Split


class CannotBatch(Exception):
    """The models must be scored one by one, which shows whose error this is."""


@dataclass
class Fits:
    """A `part` is "test" or "train"."""

    split: Split
    batch: Batch
    family: Family
    learners: list[Learner]
    candidates: HostArray
    """The search's index for each of `learners`."""
    classes: HostArray | None
    """Those of the training rows, as indices into the search's."""

    def respond(self, part: str, models: slice) -> Array:
        return self.batch.respond(*self.features(part), models)

    def decide(self, part: str, models: slice) -> Array | None:
        return self.batch.decide(*self.features(part), models)

    def mean_squared_errors(self, part: str, models: slice) -> Array | None:
        return self.batch.mean_squared_errors(part == "train", models)

    def features(self, part: str) -> tuple[Array, HostArray | None]:
        return self.family.data.X, getattr(self.split, part)

    def scored(self, part: str, X: Any, model: int, member: int) -> Any:
        """What a scorer is given, along with `X`."""
        return self.estimator(model, member)

    def estimator(self, model: int, member: int) -> Any:
        estimator = copy(self.learners[member])
        adopt_model(estimator, self.family, self.batch, model)
        return estimator
