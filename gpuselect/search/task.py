"""What the user asked to evaluate: an estimator, data, a splitter, scorers and their metadata."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.model_selection import LeaveOneOut, check_cv
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from gpuselect.backend.inputs import adopt, count_rows, on_host
from gpuselect.backend.partitions import is_dask
from gpuselect.backend.placement import choose_device, list_devices, to_host
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import HostArray
from gpuselect.resampling.bootstrap import Bootstrap
from gpuselect.resampling.copies import CopiesTogether
from gpuselect.resampling.record import SplitLog, SplitRecord
from gpuselect.resampling.splits import Split, check_splits
from gpuselect.search.scorers import Scorer, weigh

OUT_OF_BAG = "oob"


class Rows(NamedTuple):
    """Part of the data, in the user's own containers."""

    X: Any
    y: Any
    numbers: HostArray


@dataclass
class Task:
    estimator: Any
    X: Any
    y: Any
    cv: Any
    fit_params: dict[str, Any]
    split_params: dict[str, Any]
    scorers: list[Scorer]
    device: str
    devices: tuple[str, ...] = ()
    """All that its batches are spread over. `device` is the first."""
    origins: HostArray | None = None
    """Equal for the rows that an outer splitter has made copies of one."""
    log: SplitLog | None = None

    def __post_init__(self) -> None:
        if isinstance(self.cv, CopiesTogether):
            self.origins = self.cv.origins

    def origins_of(self, rows: HostArray) -> HostArray:
        return rows if self.origins is None else self.origins[rows]

    @cached_property
    def n_rows(self) -> int:
        return count_rows(self.X)

    @property
    def has_several_labels(self) -> bool:
        return bool(is_classifier(self.estimator) and np.shape(self.y)[1:] > (1,))

    @cached_property
    def host_X(self) -> Any:
        """For scikit-learn's scorers and estimators, which cannot read GPU arrays."""
        return to_host(self.X)

    @cached_property
    def expected_splits(self) -> int:
        if self.cv == OUT_OF_BAG:
            return 1
        if isinstance(self.cv, Iterator):
            return 5  # unknown until it is used up
        return int(self.cv.get_n_splits(self.X, self.y, **self.split_params))

    def splits(self, resources: Resources | None = None) -> Iterator[Split]:
        """`resources` are the job's, if it has one device."""
        if self.cv == OUT_OF_BAG:
            raise ValueError(
                'cv="oob" has no splits: it serves searches and cross-validated scores.'
            )
        splits = self._splits(resources)
        return splits if self.log is None else self.log.watch(splits)

    def with_splits(self, cv: Any, n_splits: int) -> "Task":
        task = replace(self, cv=cv, log=None)
        task.expected_splits = n_splits
        return task

    def log_splits(self) -> None:
        self.log = SplitLog(self.n_rows)

    def split_record(self) -> SplitRecord:
        """Of the splits that were taken since `log_splits`."""
        assert self.log is not None
        columns = self.y, self.scorers[0].params.get("sample_weight")
        return self.log.record(columns, type(self.cv) is LeaveOneOut)

    def _splits(self, resources: Resources | None) -> Iterator[Split]:
        if type(self.cv) is Bootstrap:
            return self.cv._draws(resources, self.X, self.y, **self.split_params)
        is_splitter = not isinstance(self.cv, Iterator)
        pairs = self.cv.split(self.X, self.y, **self.split_params) if is_splitter else self.cv
        return check_splits(pairs, self.n_rows)

    def on_host(self) -> "Task":
        """Without the splitter, which a worker process does not need and may not be sent."""
        cv = self.cv if isinstance(self.cv, str) else None
        return replace(self, X=self.host_X, cv=cv, split_params={}, log=None)

    def rows(self, estimator: Any, index: HostArray, train: HostArray) -> Rows:
        X = _safe_indexing(self.host_X, index)
        if get_tags(estimator).input_tags.pairwise:
            if getattr(self.X, "shape", ()) != (self.n_rows, self.n_rows):
                raise ValueError("A precomputed kernel or distance matrix must be a square array.")
            X = _safe_indexing(X, train, axis=1)
        return Rows(X, None if self.y is None else _safe_indexing(self.y, index), index)

    def params_for(self, params: Mapping[str, Any], index: HostArray) -> dict[str, Any]:
        """Metadata with an entry for each row is cut down to `index`. The rest passes whole."""
        return {
            name: _safe_indexing(*indexable(value), index) if self._has_rows(value) else value
            for name, value in params.items()
        }

    def _has_rows(self, value: Any) -> bool:
        is_array = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return is_array and count_rows(value) == self.n_rows


def make_task(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any,
    scorers: list[Scorer],
    params: Mapping[str, Any],
    *,
    groups: Any,
    device: str | Sequence[str],
    weigh_scores: bool,
) -> Task:
    """`weigh_scores` passes `sample_weight` to the scorers as well, when routing is off."""
    X, y = indexable(adopt(X), on_host(y))
    params = {name: on_host(value) for name, value in params.items()}
    # check_cv would hold all of a generator's splits at once.
    if not isinstance(cv, Iterator) and not (isinstance(cv, str) and cv == OUT_OF_BAG):
        cv = check_cv(cv, y, classifier=is_classifier(estimator))
    options: dict[str, Any] = {"device": device, "weigh_scores": weigh_scores}
    return routed_task(estimator, X, y, cv, scorers, params, groups=on_host(groups), **options)


def routed_task(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any,
    scorers: list[Scorer],
    params: Mapping[str, Any],
    *,
    groups: Any,
    device: str | Sequence[str],
    weigh_scores: bool,
) -> Task:
    """`make_task`, which takes the data and the splitter as they are."""
    devices, params = list_devices(device), dict(params)
    for name in devices if device != "auto" and not is_dask(X) else ():
        choose_device(name, X)  # a device that is missing is an error, whatever the estimator
    if get_config()["enable_metadata_routing"]:
        if groups is not None:
            raise ValueError("With metadata routing on, pass `groups` in `params`.")
        return Task(
            estimator, X, y, cv, *_route(estimator, cv, scorers, params), devices[0], devices
        )
    if weigh_scores and params.get("sample_weight") is not None:
        scorers = [weigh(scorer, estimator, params["sample_weight"]) for scorer in scorers]
    split_params = {"groups": groups}
    return Task(estimator, X, y, cv, params, split_params, scorers, devices[0], devices)


def _route(
    estimator: Any, cv: Any, scorers: list[Scorer], params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], list[Scorer]]:
    def calls(method: str) -> MethodMapping:
        return MethodMapping().add(caller="fit", callee=method)

    router = MetadataRouter(owner="cross-validation")
    router.add(estimator=estimator, method_mapping=calls("fit"))
    router.add(
        splitter=None if isinstance(cv, Iterator | str) else cv, method_mapping=calls("split")
    )
    for i, scorer in enumerate(scorers):
        router.add(**{f"scorer{i}": scorer.call}, method_mapping=calls("score"))
    routed = process_routing(router, "fit", **params)
    scorers = [
        s._replace(params=dict(routed[f"scorer{i}"]["score"])) for i, s in enumerate(scorers)
    ]
    return dict(routed["estimator"]["fit"]), dict(routed["splitter"]["split"]), scorers
