"""Coordinate descent for one lane, by a team of threads. It is compiled for both devices.

Each sweep takes the coordinates in a new order, and starts from a point extrapolated along the last
one's progress. On correlated columns that takes tens of times fewer sweeps than plain cycles do.
A coordinate that rests well inside zero leaves the order.

`coef` and `residual` have two rows: now, and after the sweep before. The last entry of a residual
is a multiple of the row weights that belongs to all of it, so that centring keeps columns sparse.
"""

from gpuselect.backend.linking import allow_any_order
from gpuselect.backend.random import draw_below
from gpuselect.backend.team import barrier, rank, team_size, total
from gpuselect.backend.types import Array, float64, int32, int64, uint64

GRAM, DENSE, SPARSE = range(3)
MEAN, SUM, CURVATURE = range(3)
PROBLEM, L1, L2, MOST_SWEEPS, TOLERANCE, REDUCTION, POSITIVE, SWEEPS, SETTLED = range(9)
N_CONTROLS = 9

NEAR_THRESHOLD = float64(0.9)
"""A zero coefficient may soon move if its gradient is this share of the L1 penalty."""
_MOST_GROWTH = float64(4)


def descend_lane(
    lane: int,
    storage: int,
    values: Array,
    indices: Array,
    starts: Array,
    all_weights: Array,
    all_columns: Array,
    all_controls: Array,
    orders: Array,
    coefs: Array,
    residuals: Array,
) -> None:
    controls, order, coef, residual = all_controls[lane], orders[lane], coefs[lane], residuals[lane]
    weights, columns = all_weights[int64(controls[PROBLEM])], all_columns[int64(controls[PROBLEM])]
    n_live = _list_eligible(order)
    sweeps, run, settled = int64(0), int64(0), n_live == 0
    first_change, least_size = float64(0), float64(0)
    while not settled and float64(sweeps) < controls[MOST_SWEEPS]:
        if sweeps > 0:
            _shuffle(order, n_live, sweeps)
        _extrapolate(coef, residual, order, n_live, float64(run) / float64(run + 3))
        n_live, size, agreement, change, largest = _sweep(
            storage, values, indices, starts, weights, columns, controls, order, n_live, coef,
            residual[0],
        )  # fmt: skip
        # Momentum is dropped once it overshoots, or makes the steps grow.
        least_size = size if run == 0 else min(size, least_size)
        is_helping = agreement > 0 and size <= _MOST_GROWTH * least_size
        run = run + 1 if run == 0 or is_helping else int64(0)
        first_change = change if sweeps == 0 else first_change
        sweeps += 1
        small = controls[TOLERANCE] * controls[TOLERANCE] * largest
        settled = change <= max(small, controls[REDUCTION] * controls[REDUCTION] * first_change)
    if rank() == 0:
        controls[SWEEPS] = float64(sweeps)
        controls[SETTLED] = float64(settled)


def _list_eligible(order: Array) -> int:
    """Turn a flag for each coordinate into a list of those that are set."""
    count = int64(0)
    if rank() == 0:
        for j in range(int64(len(order))):
            if order[j] != 0:
                order[count] = int32(j)
                count += 1
    return int64(total(float64(count)))


def _shuffle(order: Array, n_live: int, key: int) -> None:
    if rank() == 0:
        for place in range(int64(1), n_live):
            other, j = uint64(int64(draw_below(key, place, place + 1))), order[uint64(place)]
            order[uint64(place)] = order[other]
            order[other] = j
    barrier()


def _extrapolate(coef: Array, residual: Array, order: Array, n_live: int, momentum: float) -> None:
    for place in range(rank(), n_live, team_size()):
        _push(coef, uint64(order[uint64(place)]), momentum)
    for i in range(rank(), int64(residual.shape[1]), team_size()):
        _push(residual, uint64(i), momentum)
    barrier()


def _push(history: Array, i: int, momentum: float) -> None:
    now = history[0, i]
    history[0, i] = now + momentum * (now - history[1, i])
    history[1, i] = now


def _sweep(
    storage: int,
    values: Array,
    indices: Array,
    starts: Array,
    weights: Array,
    columns: Array,
    controls: Array,
    order: Array,
    n_live: int,
    coef: Array,
    residual: Array,
) -> tuple[int, float, float, float, float]:
    """Returns the coordinates that stay, and four measures in units of the curvature.

    They are the squared length of the sweep's step, its product with the move since the last
    sweep, and the largest squares of a change and of a coefficient.
    """
    length, kept = int64(len(residual)) - 1, int64(0)
    size, agreement, change, largest = float64(0), float64(0), float64(0), float64(0)
    l1, l2, is_positive = controls[L1], controls[L2], controls[POSITIVE] > 0
    for place in range(n_live):
        j = uint64(order[uint64(place)])
        old, before, curvature = coef[0, j], coef[1, j], columns[CURVATURE, j]
        start, stop = _span(storage, starts, int64(controls[PROBLEM]), int64(j), length)
        pull = residual[length] * columns[SUM, j] + curvature * old
        if storage == GRAM:
            pull += residual[j]
        else:
            pull += _dot(storage, values, indices, start, stop, residual)
        fresh = _shrink(pull, l1, is_positive) / (curvature + l2) if curvature > 0 else float64(0)
        stays = fresh != 0 or old != 0 or before != 0 or max(pull, -pull) > NEAR_THRESHOLD * l1
        barrier()
        if fresh != old:
            _subtract(storage, values, indices, start, stop, weights, fresh - old, residual)
        if rank() == 0:
            coef[0, j] = fresh
            residual[length] += (fresh - old) * columns[MEAN, j]
            order[uint64(kept)] = int32(j)
        barrier()
        kept += int64(stays)
        size += curvature * (fresh - old) * (fresh - old)
        agreement += curvature * (fresh - old) * (fresh - before)
        change = max(change, curvature * (fresh - old) * (fresh - old))
        largest = max(largest, curvature * fresh * fresh)
    return kept, size, agreement, change, largest


def _shrink(pull: float, l1: float, is_positive: bool) -> float:
    if pull > l1:
        return pull - l1
    return pull + l1 if pull < -l1 and not is_positive else float64(0)


def _span(storage: int, starts: Array, problem: int, j: int, length: int) -> tuple[int, int]:
    """Where column `j` lies among the values."""
    if storage == SPARSE:
        return starts[j], starts[j + 1]
    start = (problem * length + j if storage == GRAM else j) * length
    return start, start + length


def _dot(
    storage: int, values: Array, indices: Array, start: int, stop: int, residual: Array
) -> float:
    part = float64(0)
    if storage == SPARSE:
        for k in range(start + rank(), stop, team_size()):
            part += values[uint64(k)] * residual[uint64(indices[uint64(k)])]
    else:
        for i in range(rank(), stop - start, team_size()):
            part += values[uint64(start + i)] * residual[uint64(i)]
    return float64(total(part))


allow_any_order(_dot)


def _subtract(
    storage: int,
    values: Array,
    indices: Array,
    start: int,
    stop: int,
    weights: Array,
    step: float,
    residual: Array,
) -> None:
    if storage == SPARSE:
        for k in range(start + rank(), stop, team_size()):
            row = uint64(indices[uint64(k)])
            residual[row] -= step * values[uint64(k)] * weights[row]
    elif storage == DENSE:
        for i in range(rank(), stop - start, team_size()):
            residual[uint64(i)] -= step * values[uint64(start + i)] * weights[uint64(i)]
    else:
        for i in range(rank(), stop - start, team_size()):
            residual[uint64(i)] -= step * values[uint64(start + i)]
