"""What the self-tuning models have in common."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context

from gpuselect.backend import parameters as p
from gpuselect.backend.inputs import on_host
from gpuselect.backend.types import HostArray
from gpuselect.batches import Dataset
from gpuselect.learner import Learner, read_dataset, replace_fitted
from gpuselect.model import Model
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.dispatch import open_batches
from gpuselect.search.evaluation import Options
from gpuselect.search.results import ALL_SCORES_ARE_NAN, UNDEFINED_SCORER
from gpuselect.search.scorers import SINGLE, make_scorers
from gpuselect.search.task import make_task

SCORING = p.NONE | p.instances(str, "a scorer's name") | p.CALLABLE
SCORES = f"test_{SINGLE}"


def as_grid(values: Any) -> HostArray:
    return np.atleast_1d(np.asarray(on_host(values), np.float64))


def grids(lowest: float, highest: float = np.inf) -> p.Domain:
    def contains(value: Any) -> bool:
        values = np.asarray(on_host(value))
        is_numeric = values.size > 0 and values.ndim <= 1 and values.dtype.kind in "iuf"
        return is_numeric and bool(((values >= lowest) & (values <= highest)).all())

    return p.Domain(contains, f"numbers from {lowest} to {highest}")


def sized_grids() -> p.Domain:
    """Penalties, or how many to choose."""
    lists = p.Domain(
        lambda value: np.ndim(on_host(value)) == 1 and grids(0).contains(value),
        "a list of numbers of at least 0",
    )
    return p.integers(1) | lists


class Tuned(Model):
    _learner: ClassVar[type[Learner]]
    _domains: ClassVar[Mapping[str, p.Domain]]
    cv: Any

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        p.check_domains(type(self).__name__, vars(self), self._domains)
        return read_dataset(self, X, y, sample_weight)

    def _make_learner(self, searched: Iterable[str]) -> Learner:
        """It gets every other parameter that it has in common with this model."""
        learner = self._learner()
        common = (learner.get_params().keys() & self.get_params().keys()) - set(searched)
        learner.set_params(**{name: getattr(self, name) for name in common})
        return learner

    @contextmanager
    def _searching(
        self,
        X: Any,
        data: Dataset,
        groups: Any,
        settings: Sequence[Mapping[str, Any]],
        scoring: Any,
        keeps_models: bool = False,
    ) -> Iterator[BatchedEvaluation]:
        learner = self._make_learner(settings[0])
        y = data.classes[data.y] if data.classes is not None else data.y
        params = {} if data.weights is None else {"sample_weight": data.weights}
        with config_context(enable_metadata_routing=False):
            scorers = make_scorers(learner, scoring)
            task = make_task(
                learner,
                X,
                y,
                self.cv,
                scorers,
                params,
                groups=groups,
                device="auto",
                weigh_scores=True,
            )
            options = Options(getattr(self, "n_jobs", None), None, "raise", False, keeps_models)
            with open_batches(task, settings, options, data) as evaluation:
                yield evaluation
        evaluation.report_convergence()

    def _adopt(self, winner: Learner, **more: Any) -> None:
        fitted = {name: value for name, value in vars(winner).items() if name.endswith("_")}
        replace_fitted(self, fitted | more)


def best_of(scores: HostArray) -> int:
    """The first of the candidates with the best score."""
    if np.isnan(scores).all():
        raise ValueError(ALL_SCORES_ARE_NAN + UNDEFINED_SCORER)
    return int(np.nanargmax(scores))
