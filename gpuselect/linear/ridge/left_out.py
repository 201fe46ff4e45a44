"""Exact leave-one-out predictions of ridge, for every penalty, from one factorisation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuselect.backend.sparse import dense
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.design import Design, divide
from gpuselect.linear.moments import Moments, normal_equations
from gpuselect.linear.ridge.paths import Problem, tall_factors
from gpuselect.linear.ridge.solvers import Factors
from gpuselect.linear.rows import Table

Use = Callable[[slice, Array, HostArray], None]
"""Takes some rows, their predictions as (models, rows, targets), and which of them are sound."""

# A residual is divided by one less the row's leverage, which magnifies the leverage's error.
_LEAST_SLACK = 1e-5
_MAX_TALL_CONDITION = 1e5
_MAX_WIDE_CONDITION = 1e8
_CPU_CHUNK_BYTES = 2**22


def leave_out_tall(
    table: Table, problem: Problem, moments: Moments, alphas: HostArray, use: Use
) -> None:
    """`alphas` is (models, targets), or (models, 1) if the targets share them."""
    resources, device, xp = table.resources, table.resources.device, table.resources.xp
    d, n_rows, n_models = table.n_features, len(table.data.y), len(alphas)
    _, to_left, singular, projected = _factors(table, problem, moments)
    kept = divide(xp, singular**2, singular**2 + device.put(alphas)[:, :, None])
    to_leverage = xp.reshape(kept, (alphas.size, singular.shape[0]))
    to_fitted = xp.reshape(kept * projected, (n_models * table.n_targets, singular.shape[0]))
    centre, offset = (a[0, :] * float(problem.fit_intercept) for a in moments[1:3])
    unweighted = Table(replace(table.data, weights=None), resources)

    def predict(rows: slice) -> None:
        block = unweighted.about_mean(np.arange(rows.start, rows.stop), centre, offset)
        left = to_left.T @ block[:, :d].T
        errors = xp.reshape(to_fitted @ left, (n_models, table.n_targets, -1))
        errors -= block[:, d:].T
        left *= left
        slack = xp.reshape(to_leverage @ left, (*alphas.shape, -1))
        slack += problem.fit_intercept / float(moments.weight[0])
        slack *= -1.0 if table.data.weights is None else device.put(-table.data.weights[rows])
        slack += 1.0
        is_sound = device.to_host(xp.min(slack, axis=(0, 1)) > _LEAST_SLACK)
        errors /= slack if is_sound.all() else xp.maximum(slack, _LEAST_SLACK)
        errors += table.targets[rows, :].T
        use(rows, xp.matrix_transpose(errors), is_sound)

    row_bytes = 8 * (2 * table.width + 4 * n_models * table.n_targets)
    on_cpu = max(_CPU_CHUNK_BYTES, 256 * row_bytes)
    resources.map_blas(predict, resources.chunks(n_rows, row_bytes, on_cpu))


def _factors(table: Table, problem: Problem, moments: Moments) -> Factors:
    device, xp = table.resources.device, table.resources.xp
    gram, moment = normal_equations(device, moments, table.n_features, problem.fit_intercept)
    values, vectors = xp.linalg.eigh(gram[0, ...])
    least, most = (float(values[i]) + float(problem.alphas[0]) for i in (0, -1))
    if most >= min(_MAX_TALL_CONDITION, problem.max_condition) * least:
        return tall_factors(table, problem, moments, np.arange(len(table.data.y)))
    # Here the penalty outweighs any value near the floor, and the floor cancels in the products.
    singular = xp.sqrt(xp.maximum(values, 1e-16 * most))
    to_left = vectors / singular
    return Factors(vectors, to_left, singular, moment[0, ...].T @ to_left)


def leave_out_wide(
    table: Table, design: Design, problem: Problem, alphas: HostArray, use: Use
) -> None:
    """From the inverse of the dual system, in which nothing cancels as the leverages near 1."""
    resources, device, xp = table.resources, table.resources.device, table.resources.xp
    n_rows = len(table.data.y)
    size = 8 * n_rows * (6 * n_rows + 4 * len(alphas) * table.n_targets)
    resources.require(size, f"Leave-one-out on {n_rows:,} wide rows", "Use k-fold.")
    roots = table.root_weights(np.arange(n_rows))
    ones = roots / xp.linalg.vector_norm(roots) * float(problem.fit_intercept)

    def centred(columns: Array) -> Array:
        return columns - ones[:, None] * (ones @ columns)

    X = design.block(slice(0, n_rows))
    kernel = centred(centred(dense(X @ X.T) * roots * roots[:, None]).T)
    filling = float(xp.mean(xp.linalg.diagonal(kernel))) or 1.0  # of the intercept's direction
    values, vectors = xp.linalg.eigh(kernel + filling * ones * ones[:, None])
    least, most = (float(values[i]) + float(problem.alphas[0]) for i in (0, -1))
    is_sound = most < min(_MAX_WIDE_CONDITION, problem.max_condition) * least
    inverse = divide(xp, 1.0, values + device.put(alphas)[:, :, None])
    dual = (inverse * (centred(table.targets * roots[:, None]).T @ vectors)) @ vectors.T
    whole = inverse @ (vectors**2).T
    diagonal = whole - ones**2 / device.put(filling + alphas)[:, :, None]
    sound_rows = xp.all(diagonal > _LEAST_SLACK * whole, axis=(0, 1)) & (roots > 0)
    predictions = table.targets.T - divide(xp, dual, diagonal * roots)
    use(slice(0, n_rows), xp.matrix_transpose(predictions), device.to_host(sound_rows) & is_sound)
