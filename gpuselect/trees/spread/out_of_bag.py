"""A forest's out-of-bag score, from rows in partitions."""

from typing import Any

import numpy as np

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import Parts, each, keep, over
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import open_resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.averaging import View, average
from gpuselect.trees.fold import Fold
from gpuselect.trees.forest import Forest
from gpuselect.trees.spread.training import SpreadTraining


def respond_out_of_bag(training: SpreadTraining, forest: Forest, views: list[View]) -> Parts:
    """(rows, views, outputs)"""
    fold, counts = training.fold, training.sample_counts(range(forest.n_trees))
    responses: Parts = each(_respond, forest, views, fold.width, fold.features(None), counts)
    return responses


def set_out_of_bag_score(estimator: Any, fold: Fold, responses: Parts) -> None:
    """The score alone, with nothing for each row."""
    if callable(estimator.oob_score):
        raise NotSupportedError("A callable oob_score is not supported on Dask partitions.")
    pairs = keep(_were_out, responses, fold.y)
    n_out = over(lambda pair: len(pair[0]), pairs)
    estimator._warn_of_rows_never_out(n_out, len(fold.rows))
    score = _accuracy if fold.n_classes else _r2
    estimator.oob_score_ = score(pairs, n_out) if n_out else np.nan


def _respond(
    forest: Forest, views: list[View], width: int, X: Array, counts: HostArray
) -> HostArray:
    with open_resources(device := device_of(X), 1) as resources:
        is_out = device.put(counts == 0)
        means = average(resources, forest.to(device), views, X, None, width, is_out)
        return device.to_host(means).swapaxes(0, 1)


def _were_out(responses: HostArray, y: HostArray) -> tuple[HostArray, HostArray]:
    was_out = ~np.isnan(responses[:, 0, 0])
    return responses[was_out, 0], y.reshape(len(y), -1)[was_out]


def _accuracy(pairs: Parts, n_rows: int) -> float:
    return float(
        over(lambda p: np.count_nonzero(p[0].argmax(axis=1) == p[1][:, 0]), pairs) / n_rows
    )


def _r2(pairs: Parts, n_rows: int) -> float:
    mean = over(lambda pair: pair[1].sum(axis=0), pairs) / n_rows
    missed, spread = over(
        lambda p: tuple(((z - p[1]) ** 2).sum(axis=0) for z in (p[0], mean)), pairs
    )
    return float(1 - np.divide(missed, spread, out=np.sign(missed), where=spread > 0).mean())
