"""Ridge solvers, as array functions: two fast ones that know when they are unsafe, and a safe one.

Normal equations square the condition number. `solve_normal` therefore says which of its solutions
to trust, and `factorise` works from the rows for the others.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray

MAX_CONDITION = 1e8  # of the normal equations, which then keep about eight digits
_PENALTIES_WORTH_EIGH = 8


class Factors(NamedTuple):
    """The singular value decomposition of some rows, cut down to their rank."""

    basis: Array
    """(features, rank)"""
    to_left: Array
    """Takes rows to their left singular vectors: (features, rank)."""
    singular: Array
    projected: Array
    """The targets along the left singular vectors: (targets, rank)."""


def solve_normal(
    resources: Resources, gram: Array, moment: Array, alphas: HostArray, max_condition: float
) -> tuple[Array, HostArray]:
    """Solve (gram + alpha I) x = moment for each set and alpha.

    Returns x as (sets, alphas, targets, unknowns), and whether each can be trusted.
    """
    device, (n_sets, size, n_targets) = resources.device, moment.shape
    solutions = device.empty((n_sets, len(alphas), n_targets, size), device.xp.float64)
    trusted = np.zeros((n_sets, len(alphas)), bool)

    def by_eigenvectors(sets: slice) -> None:
        solutions[sets, ...], trusted[sets] = _solve_by_eigenvectors(
            device, gram[sets, ...], moment[sets, ...], alphas, max_condition
        )

    if len(alphas) >= _PENALTIES_WORTH_EIGH:
        resources.map_blas(by_eigenvectors, resources.chunks(n_sets, 32 * size**2, on_cpu=2**26))
    sets, penalties = np.nonzero(~trusted)

    def one_by_one(chunk: slice) -> None:
        index = device.put(sets[chunk])
        solved, trusted[sets[chunk], penalties[chunk]] = _solve_equilibrated(
            device,
            device.xp.take(gram, index, axis=0),
            device.xp.take(moment, index, axis=0),
            alphas[penalties[chunk]],
            max_condition,
        )
        for i, place in enumerate(
            zip(sets[chunk].tolist(), penalties[chunk].tolist(), strict=True)
        ):
            solutions[*place, ...] = solved[i, ...]

    gram = device.xp.reshape(device.xp.reshape(gram, (-1,)), gram.shape)  # contiguous, for `take`
    resources.map_blas(one_by_one, resources.chunks(len(sets), 32 * size**2, on_cpu=2**23))
    return solutions, trusted


@lru_cache(maxsize=8)
def _probes(size: int) -> HostArray:
    return np.random.default_rng(0).standard_normal((size, 3))


def _solve_by_eigenvectors(
    device: Device, gram: Array, moment: Array, alphas: HostArray, max_condition: float
) -> tuple[Array, HostArray]:
    """One factorisation serves every alpha, but columns of unequal scale lose digits in it."""
    xp, (n_sets, size, _) = device.xp, gram.shape
    values, vectors = xp.linalg.eigh(gram)
    shifted = values[:, None, :] + device.put(alphas)[:, None]  # (sets, alphas, unknowns)
    trusted = shifted[:, :, -1] < 0.1 * max_condition * shifted[:, :, 0]
    # CuPy does not report a factorisation that failed, so try it on a vector.
    probe = device.put(_probes(size)[:, :1])
    error = gram @ (vectors @ probe) - vectors @ (values[:, :, None] * probe)
    trusted &= xp.max(xp.abs(error), axis=1) <= 1e-13 * size * values[:, -1:]
    shifted = xp.where(trusted[:, :, None], shifted, 1.0)
    rotated = (xp.matrix_transpose(moment) @ vectors)[:, None, :, :] / shifted[:, :, None, :]
    solutions = xp.reshape(rotated, (n_sets, -1, size)) @ xp.matrix_transpose(vectors)
    return xp.reshape(solutions, rotated.shape), device.to_host(trusted)


def _solve_equilibrated(
    device: Device, gram: Array, moment: Array, alphas: HostArray, max_condition: float
) -> tuple[Array, HostArray]:
    """A factorisation for each system, with a unit diagonal so that no column's scale counts."""
    xp, (n_systems, size, n_targets) = device.xp, moment.shape
    diagonal = xp.linalg.diagonal(gram) + device.put(alphas)[:, None]
    scale = (1 / xp.sqrt(xp.where(diagonal > 0, diagonal, 1.0)))[:, :, None]
    is_diagonal = xp.eye(size, dtype=xp.bool, device=device.handle)
    system = xp.where(is_diagonal, 1.0, gram * scale * xp.matrix_transpose(scale))
    # Solving for random vectors too estimates the inverse's norm. It also exposes a failed
    # factorisation, which CuPy does not report.
    probes = device.put(_probes(size))
    sides = xp.concat([moment * scale, xp.broadcast_to(probes, (n_systems, size, 3))], axis=2)
    try:
        solved = xp.linalg.solve(system, sides)
    except np.linalg.LinAlgError:
        return xp.zeros_like(xp.matrix_transpose(moment)), np.zeros(n_systems, bool)
    inverse_norm = xp.max(xp.linalg.vector_norm(solved[:, :, n_targets:], axis=1), axis=1)
    condition = inverse_norm * xp.max(xp.sum(xp.abs(system), axis=2), axis=1)
    solutions = xp.matrix_transpose(solved[:, :, :n_targets] * scale)
    return solutions, device.to_host(condition < max_condition)


def factorise(device: Device, rows: Array, targets: Array, cutoff: float) -> Factors:
    """Of `rows`, or of any matrix with their X'X and X'y.

    Directions with a relative singular value under `cutoff` are dropped. That is judged with the
    columns scaled alike, so a column is never dropped for being small.
    """
    xp = device.xp
    norms = xp.linalg.vector_norm(rows, axis=0)
    scale = 1 / xp.where(norms > 0, norms, xp.inf)
    left, values, right = xp.linalg.svd(rows * scale, full_matrices=False)
    rank = int(xp.count_nonzero(values > cutoff * values[0]))
    if rank == 0:
        nothing = device.empty((rows.shape[1], 0), xp.float64)
        return Factors(nothing, nothing, values[:0], targets.T[:, :0])
    kept = values[:rank, None] * right[:rank, :] * norms
    # An SVD resolves small columns best when the large ones come first.
    order = xp.argsort(-norms, stable=True)
    basis, singular, mixing = xp.linalg.svd(xp.take(kept, order, axis=1).T, full_matrices=False)
    return Factors(
        xp.take(basis, xp.argsort(order), axis=0),
        (right[:rank, :] * scale / values[:rank, None]).T @ mixing.T,
        singular,
        (mixing @ (left[:, :rank].T @ targets)).T,
    )


def solve_factored(device: Device, factors: Factors, alphas: HostArray) -> Array:
    """(alphas, targets, features). With alpha = 0, the shortest of the solutions that fit best."""
    shifted = factors.singular**2 + device.put(alphas)[:, None]
    shrinkage = factors.singular / device.xp.where(shifted > 0, shifted, 1.0)
    return (shrinkage[:, None, :] * factors.projected) @ factors.basis.T
