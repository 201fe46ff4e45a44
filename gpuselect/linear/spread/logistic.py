"""Logistic regression from each partition's loss, gradient and Hessian: a pass for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.partitions import Parts, gather, over
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.design import Design, Sums, far_columns
from gpuselect.linear.logistic.family import (
    Kind,
    LogisticFamily,
    Training,
    count_outputs,
    local_loss,
)
from gpuselect.linear.logistic.loss import LogLoss
from gpuselect.linear.spread.families import SpreadFamily
from gpuselect.rows.dataset import Site, SpreadDataset
from gpuselect.rows.row_sets import Share, Targets


class SpreadDesign(Design):
    """It has the shape and the shift of a design. Its products are taken in the partitions."""

    def __init__(self, resources: Resources, data: SpreadDataset, has_intercept: bool) -> None:
        shift = np.zeros(data.X.shape[1])
        if has_intercept:
            shift = np.median(gather(_far_columns, data.site, data.features, data.targets), axis=0)
        super().__init__(resources, data.X, has_intercept, shift)


def _far_columns(site: Site, X: Array, targets: Targets) -> HostArray:
    with site.open(X, targets) as (data, resources):
        return far_columns(resources.device, data.X)


class _Problem(NamedTuple):
    """What a partition needs to build its own part of the loss."""

    has_intercept: bool
    shift: HostArray
    classes: HostArray
    factors: HostArray
    sources: HostArray
    """Each lane's training set."""


@dataclass(frozen=True)
class SpreadLoss:
    design: Design
    n_outputs: int
    data: SpreadDataset
    shares: Parts
    problem: _Problem

    def of_lanes(self, lanes: HostArray) -> "SpreadLoss":
        return replace(self, problem=self.problem._replace(sources=self.problem.sources[lanes]))

    def evaluate(self, params: Array, chances: None = None) -> Sums:
        return self._total(_evaluate, params)

    def hessian(self, params: Array, n_rows: int) -> Array:
        return self._total(_hessian, params, n_rows / self.design.n_rows)[0]

    def mean_squares(self) -> Array:
        return self._total(_mean_squares)[0]

    def _total(self, function: Callable[..., Sums], *arguments: Any) -> Sums:
        data = self.data
        rows = data.site, data.features, data.targets, self.shares
        sums: Sums = over(_of_part, function, *rows, self.problem, *arguments)
        return sums


def _of_part(
    function: Callable[..., Sums],
    site: Site,
    X: Array,
    targets: Targets,
    shares: list[Share],
    problem: _Problem,
    *arguments: Any,
) -> Sums:
    with site.open(X, targets) as (data, resources):
        design = Design(resources, data.X, problem.has_intercept, problem.shift)
        used, lanes = np.unique(problem.sources, return_inverse=True)
        rows = [shares[i].rows(targets) for i in used]
        loss = local_loss(design, data, rows, problem.classes, problem.factors[used])
        return function(loss.of_lanes(lanes), resources.device, *arguments)


def _evaluate(loss: LogLoss, device: Any, params: HostArray) -> Sums:
    losses, gradient = loss.evaluate(device.put(params))
    return losses, device.to_host(gradient)


def _hessian(loss: LogLoss, device: Any, params: HostArray, share: float) -> Sums:
    n_rows = int(np.ceil(share * loss.design.n_rows))
    return (device.to_host(loss.hessian(device.put(params), n_rows)),)


def _mean_squares(loss: LogLoss, device: Any) -> Sums:
    return (device.to_host(loss.mean_squares()),)


class SpreadLogisticFamily(SpreadFamily, LogisticFamily):
    def _open_design(self, has_intercept: bool) -> Design:
        return SpreadDesign(self.resources, self.data, has_intercept)

    def _row_space(self, kind: Kind) -> None:
        return None

    def _uses_hessian(self, design: Design, n_outputs: int, has_l1: bool) -> bool:
        """Without one, each step would take many passes."""
        return True

    def _loss(self, design: Design, trainings: list[Training], factors: HostArray) -> Any:
        classes = trainings[0].classes
        shares = self.data.shares([training.split.train for training in trainings], ordered=False)
        sources = np.arange(len(trainings))
        problem = _Problem(design.has_intercept, design.shift, classes, factors, sources)
        return SpreadLoss(design, count_outputs(len(classes)), self.data, shares.keep(), problem)
