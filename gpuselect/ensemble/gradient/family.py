"""Gradient boosting in a search. Runs share a GPU's launches, or a CPU's threads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array
from gpuselect.ensemble.family import ChainFamily, Run, share_threads
from gpuselect.ensemble.gradient import rules
from gpuselect.ensemble.gradient.losses import quantiles
from gpuselect.ensemble.gradient.run import GradientRun
from gpuselect.ensemble.gradient.state import Progress, Records
from gpuselect.trees import records
from gpuselect.trees.categories import Known
from gpuselect.trees.fold import Fold
from gpuselect.trees.forest import assemble
from gpuselect.trees.rules import SUBSET_WORDS, UNORDERED
from gpuselect.trees.stepwise.tables import N_RECORDED, Lane, make_tables, padded, tile

_MOST_PICKED_ON_A_GPU = 32
# What one call of the kernel takes on, so that its records stay small and a CPU hears Ctrl-C.
_MOST_NODES, _MOST_VALUES = 2**17, 2**28


class GradientFamily(ChainFamily):
    size_name = "max_iter"

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        n_runs, shared = super().sharing(candidates)
        return n_runs, ["the bins of each training set"] * (len(candidates) > 1) + shared

    def _known(self, candidate: Any) -> Known | None:
        if not candidate._is_warm():
            return None
        candidate._check_warm_start(self.data, "max_iter", candidate.n_iter_)
        known: Known = candidate._chain.forest.known
        return known

    def _start(self, fold: Fold, candidate: Any, seed: int) -> Run:
        return GradientRun(fold, candidate, seed)

    def _finish(self, runs: list[GradientRun]) -> None:
        groups: dict[Any, list[GradientRun]] = {}
        for run in runs:
            key = len(run.baseline), run.loss.code == rules.QUANTILE
            groups.setdefault(key if self.resources.device.is_gpu else id(run), []).append(run)
        largest_first = sorted(groups.values(), key=lambda group: -group[0].max_leaves)
        share_threads(self.resources, _advance_together, largest_first)


def _advance_together(runs: list[GradientRun], resources: Resources) -> None:
    device, xp, n_outputs = resources.device, resources.xp, len(runs[0].baseline)
    lanes = [
        Lane(tile(resources, r.binned.bins, r.rows, r.max_bins), r.kinds, r.recipe, r.max_leaves)
        for r in runs
    ]
    most = _MOST_PICKED_ON_A_GPU if device.is_gpu else 1
    picks = [1 if run.splits_best_first else min(most, -(-run.max_leaves // 2)) for run in runs]
    tables, progress = make_tables(device, lanes, picks), _progress(resources, runs)
    n_nodes = n_outputs * tables.nodes.shape[1]
    n_values = 1 if device.is_gpu else n_outputs * tables.tiles.size
    is_quantile = runs[0].loss.code == rules.QUANTILE
    most_rounds = (
        1 if is_quantile else max(min(_MOST_NODES // n_nodes, _MOST_VALUES // n_values), 1)
    )
    n_words = SUBSET_WORDS * (UNORDERED in runs[0].kinds)
    while any(left := [run.rounds_left() for run in runs]):
        n_rounds = min(most_rounds, *filter(None, left))
        room = n_rounds * n_nodes
        out = Records(
            device.put(np.stack([run.keys(n_rounds) for run in runs])),
            device.empty((len(runs), records.N_FACTS, room), xp.int32),
            device.empty((len(runs), records.N_FIGURES, room), xp.float64),
            device.full((len(runs), n_words, room), 0, xp.int64),
        )
        tables.plan[:, N_RECORDED] = 0
        device.kernels("gpuselect.ensemble.gradient").boost(resources, tables, progress, out)
        for lane, size in enumerate(device.to_host(tables.plan[:, N_RECORDED]).tolist()):
            if left[lane]:
                facts, figures, subsets = (table[lane, :, :size] for table in out[1:])
                if is_quantile:
                    figures[records.VALUE, :] = _add_quantiles(
                        resources, runs[lane], progress, lane, size
                    )
                grown = records.NodeRecords(facts, figures, None, None, subsets)
                runs[lane].add(resources, assemble(device, grown, has_shares=False))
    for run in runs:
        run.close(resources)


def _progress(resources: Resources, runs: list[GradientRun]) -> Progress:
    device, xp = resources.device, resources.xp
    controls, weights, raws = zip(*(run.kernel_inputs(resources) for run in runs), strict=True)
    raw = padded(device, raws, axis=1)
    return Progress(
        controls=device.put(np.stack(controls)),
        y=padded(device, [device.put(run.y.astype(np.float64)) for run in runs], axis=0),
        weights=padded(device, list(map(device.put, weights)), axis=0),
        raw=raw,
        chances=xp.empty_like(raw),
        slopes=device.full((len(runs), 2, raw.shape[2]), 0.0, xp.float64),
        leaves=device.empty((len(runs), raw.shape[2]), xp.int32),
        edges=padded(device, [run.binned.bins.edges for run in runs], axis=0),
        first_edge=xp.stack([run.binned.bins.first_edge for run in runs]),
    )


def _add_quantiles(
    resources: Resources, run: GradientRun, progress: Progress, lane: int, n_nodes: int
) -> Array:
    """A Newton step suits no quantile, so each leaf moves by that of its rows' residuals."""
    device, xp, rows = resources.device, resources.xp, slice(0, len(run.rows))
    leaves, weights = (
        xp.astype(progress.leaves[lane, rows], xp.int64),
        device.put(run.fixed_weights),
    )
    residuals = progress.y[lane, rows] - progress.raw[lane, 0, rows]
    values = quantiles(device, residuals, leaves, n_nodes, weights, run.loss.level)
    values *= progress.controls[lane, rules.RATE]
    progress.raw[lane, 0, rows] += xp.take(values, leaves)
    return values
