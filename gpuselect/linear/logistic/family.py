"""Logistic regression in a search: every split and `l1_ratio` follows its path at once."""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.inputs import require_some_weight
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Dataset, Failure
from gpuselect.class_weights import class_factors
from gpuselect.linear.batch import LinearBatch, Solution
from gpuselect.linear.design import Design
from gpuselect.linear.family import LinearFamily, row_weights
from gpuselect.linear.lanes import Footprint, Lanes, Paths, plan_paths
from gpuselect.linear.logistic.hessians import HessianStepper
from gpuselect.linear.logistic.loss import LogLoss
from gpuselect.linear.logistic.matrix_free import ColumnStepper, GradientStepper
from gpuselect.linear.logistic.newton import Stepper, follow_paths
from gpuselect.linear.logistic.preconditioners import Scaling, Whitening
from gpuselect.linear.logistic.row_space import RowSpace, find_row_space
from gpuselect.resampling.splits import Split

_VECTORS_PER_LANE, _HESSIANS_PER_LANE = 16, 8
# A Hessian pays if it takes fewer operations than this, for each stored value and output.
_DENSE_OPERATIONS, _SPARSE_OPERATIONS, _NEGLIGIBLE_OPERATIONS = 600, 3000, 3e7
# Whitened gradients suit many classes well, and descent on one class at a time suits them badly.
_WITH_CLASSES, _WITH_CLASSES_AND_L1 = 0.25, 4


class Kind(NamedTuple):
    """What models must have in common to advance together."""

    fit_intercept: bool
    has_l1: bool
    class_weight: str


class Training(NamedTuple):
    split: Split
    classes: HostArray
    factors: HostArray
    """Of the weights of each of the data's classes."""
    sizes: HostArray
    """The weight of each of its own classes, with those factors."""


class LogisticFamily(LinearFamily):
    def __init__(self, data: Dataset, resources: Resources, seed: int | None = None) -> None:
        super().__init__(data, resources, seed)
        assert data.classes is not None
        self._labels = data.classes
        self._row_spaces: dict[bool, RowSpace | None] = {}
        self._most_models = 0  # of any fit so far: a refit uses the row space that its search found

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        groups = plan_paths(candidates, _kind_of).values()
        n_paths, shared = (
            sum(len(paths.starts) for paths in groups),
            ["the splits advance side by side"],
        )
        if n_paths < sum(len(paths.members) for paths in groups):
            shared.append("alpha or C: one warm-started path")
        return n_paths, shared

    def groups(self, candidates: Sequence[Any]) -> list[list[int]]:
        plans = plan_paths(candidates, _kind_of).values()
        return [run for paths in plans for run in paths.candidates_by_run()]

    def _fit(self, splits: Iterator[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        groups = plan_paths(candidates, _kind_of)
        self._most_models = max(self._most_models, len(candidates))
        most = max(self._footprint(kind).of(paths) for kind, paths in groups.items())
        for window in self.windows(splits, most):
            for kind, paths in groups.items():
                indices = [index for members in paths.members for index in members]
                by_classes: dict[bytes, list[Training]] = {}
                for split in window:
                    try:
                        training = self._training(split, candidates[indices[0]].class_weight)
                    except ValueError as error:
                        yield Failure(split.number, indices, error)
                    else:
                        by_classes.setdefault(training.classes.tobytes(), []).append(training)
                room = self.resources.budget // len(window)
                for part in paths.cut(self._footprint(kind), room, len(paths.members)):
                    for trainings in by_classes.values():
                        yield from self._follow(trainings, kind, part)

    def _training(self, split: Split, class_weight: Any) -> Training:
        counts, weights = self.class_sizes(split.train)
        (classes,) = np.nonzero(counts)
        if len(classes) < 2:
            raise ValueError(
                "LogisticRegression needs samples of at least 2 classes in the data, but the data "
                f"contains only one class: {self._labels[classes].tolist()[0]!r}"
            )
        factors = np.zeros(len(self._labels))
        factors[classes] = class_factors(class_weight, self._labels[classes], weights[classes])
        sizes = (weights * factors)[classes]
        require_some_weight(sizes)
        return Training(split, classes, factors, sizes)

    def _row_space(self, kind: Kind) -> RowSpace | None:
        if not kind.has_l1 and kind.fit_intercept not in self._row_spaces:
            design = self.design(kind.fit_intercept)
            n_models = self._most_models * count_outputs(len(self._labels))
            self._row_spaces[kind.fit_intercept] = find_row_space(design, n_models)
        return None if kind.has_l1 else self._row_spaces[kind.fit_intercept]

    def _working_design(self, kind: Kind) -> Design:
        space = self._row_space(kind)
        return space.design if space else self.design(kind.fit_intercept)

    def _footprint(self, kind: Kind) -> Footprint:
        design, n_outputs = self._working_design(kind), count_outputs(len(self._labels))
        size = n_outputs * (design.n_features + 1)
        if self._uses_hessian(design, n_outputs, kind.has_l1):
            lane = _HESSIANS_PER_LANE * size**2 + 4 * self.n_rows_here
        else:
            lane = _VECTORS_PER_LANE * (size + n_outputs * design.n_rows // 2)
            lane += _hessian_pays(design, 1, False) * _HESSIANS_PER_LANE * size * design.n_features
        what = f"A fit of {len(self._labels):,} classes on {design.n_rows:,} rows"
        self.resources.require(8 * lane, what, "Use fewer of either.")
        return Footprint(8 * lane, 24 * n_outputs * self.data.X.shape[1])

    def _follow(self, trainings: list[Training], kind: Kind, paths: Paths) -> Iterator[Batch]:
        device, began = self.resources.device, perf_counter()
        design, classes = self._working_design(kind), trainings[0].classes
        shape = count_outputs(len(classes)), design.n_features + 1
        totals = np.array([training.sizes.sum() for training in trainings])
        factors = np.stack([training.factors for training in trainings]) / totals[:, None]
        lanes = Lanes(device, paths, len(trainings), shape, totals)
        start = np.zeros((len(trainings), *shape))
        if kind.fit_intercept:
            start[:, :, -1] = [_prior(training.sizes) for training in trainings]
        loss = self._loss(design, trainings, factors)
        stepper = self._stepper(design, kind, len(lanes), shape)
        first = device.put(start[lanes.source])
        with self.resources.own_threads(), paths.advancing(len(trainings)):
            units = device.take_rows(_units(device.xp, loss.mean_squares()), lanes.source)
            follow_paths(loss.of_lanes(lanes.source), stepper, lanes, first, units)
        coef, intercept = self._finished(kind, lanes.solutions)
        seconds = self.seconds_since(began) / len(trainings)
        for i, (split, *_) in enumerate(trainings):
            solution = Solution(coef[i, ...], intercept[i, ...], lanes.progress[i, :, None])
            yield LinearBatch(split, paths.members, classes, seconds, self.resources, solution, 1)

    def _loss(self, design: Design, trainings: list[Training], factors: HostArray) -> LogLoss:
        rows = [training.split.train for training in trainings]
        return local_loss(design, self.data, rows, trainings[0].classes, factors)

    def _uses_hessian(self, design: Design, n_outputs: int, has_l1: bool) -> bool:
        return _hessian_pays(design, n_outputs, has_l1)

    def _stepper(self, design: Design, kind: Kind, n_lanes: int, shape: tuple[int, int]) -> Stepper:
        if self._uses_hessian(design, shape[0], kind.has_l1):
            return HessianStepper(design, n_lanes, shape[0] * shape[1])
        if kind.has_l1:
            return ColumnStepper()
        return GradientStepper(design, Whitening if _hessian_pays(design, 1, False) else Scaling)

    def _finished(self, kind: Kind, params: Array) -> tuple[Array, Array]:
        """Coefficients and intercepts for the user's X, from (sets, models, outputs, width)."""
        xp, space = self.resources.xp, self._row_space(kind)
        coef, intercept, has_many = params[..., :-1], params[..., -1], params.shape[2] > 1
        # The softmax ignores what all classes have in common.
        if has_many and not kind.has_l1:
            coef = coef - xp.mean(coef, axis=2, keepdims=True)
        if space:
            intercept = space.design.unshifted(coef, intercept)
            flat = xp.reshape(coef, (-1, coef.shape[3])) @ space.basis.T
            coef = xp.reshape(flat, (*coef.shape[:3], -1))
        intercept = self.design(kind.fit_intercept).unshifted(coef, intercept)
        return coef, intercept - xp.mean(
            intercept, axis=2, keepdims=True
        ) if has_many else intercept


def _kind_of(candidate: Any) -> Kind:
    penalty = candidate._penalty()
    has_l1 = penalty.l1_ratio * penalty.strength > 0
    return Kind(bool(candidate.fit_intercept), has_l1, repr(candidate.class_weight))


def count_outputs(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def local_loss(
    design: Design, data: Dataset, rows: list[HostArray], classes: HostArray, factors: HostArray
) -> LogLoss:
    """Of several training sets, with a factor on the weights of each set and class."""
    put = design.resources.device.put
    labels = np.minimum(np.searchsorted(classes, data.y), len(classes) - 1)
    weights = np.stack([row_weights(data, of_set) for of_set in rows])
    for of_set, of_classes in zip(weights, factors, strict=True):
        of_set *= of_classes[data.y]
    return LogLoss(design, put(labels), count_outputs(len(classes)), put(weights))


def _prior(sizes: HostArray) -> HostArray:
    logs: HostArray = np.log(np.maximum(sizes / sizes.sum(), 1e-12))
    return logs[1:] - logs[0] if len(sizes) == 2 else logs


def _units(xp: Any, mean_squares: Array) -> Array:
    """Each column's root mean square, and at least 1: rounding blurs a large column's gradient."""
    sizes = xp.concat([mean_squares, xp.ones_like(mean_squares[:, :1])], axis=1)
    return xp.sqrt(xp.maximum(sizes, 1.0))[:, None, :]


def _hessian_pays(design: Design, n_outputs: int, has_l1: bool) -> bool:
    size = n_outputs * (design.n_features + 1)
    allowed: float = (
        _SPARSE_OPERATIONS if design.is_sparse else _DENSE_OPERATIONS
    ) * design.n_values
    allowed = allowed * n_outputs + _NEGLIGIBLE_OPERATIONS
    if n_outputs > 1:
        allowed *= _WITH_CLASSES_AND_L1 if has_l1 else _WITH_CLASSES
    return (design.n_rows + 4 * size) * size**2 <= allowed
