"""What changes on many rows: bins come from a sample, and draws are dealt to stretches."""

import math

import numpy as np
import pytest
from scipy import stats

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions.columns import first_reaching, totals
from gpuselect.backend.resources import open_resources
from gpuselect.resampling.draws import RowDraws, count_within, tickets
from gpuselect.resampling.rules import STRETCH
from gpuselect.trees import outlines
from gpuselect.trees.binning import bin_rows
from gpuselect.trees.rules import MISSING_BIN


def test_sampled_bins_keep_rare_values_the_tails_and_exact_edges(backend, monkeypatch):
    monkeypatch.setattr(outlines, "SAMPLE_ROWS", 40)
    rng, n_rows, max_bins = np.random.default_rng(0), 300, 32
    X = np.column_stack([rng.normal(size=n_rows), np.zeros(n_rows), np.full(n_rows, np.nan)])
    X[:5, 1], X[7:20, 0], counted = [3, 1, 4, 2, 5], np.nan, np.arange(n_rows) != 4
    with open_resources(backend.device, 1) as resources:
        binned = bin_rows(resources, backend.put(X), np.arange(n_rows), counted, max_bins)
    bins, _, edges, first = map(backend.get, binned)
    assert ((bins.T == MISSING_BIN) == (np.isnan(X) | ~counted[:, None])).all()
    assert (bins[1] == X[:, 1])[counted].all()
    used = np.unique(bins[0])[:-1]
    assert 20 < len(used) <= max_bins
    assert (bins[0] == used[0]).sum() == (bins[0] == used[-1]).sum() == 1
    for bin_ in used:
        values = X[bins[0] == bin_, 0]
        assert edges[first[0] + bin_].tolist() == [values.min(), values.max()]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_draws_on_many_rows_are_multinomial_and_can_be_made_in_parts(is_weighted):
    n_rows, keys = 2 * STRETCH + 9000, np.arange(-3, 3)
    weights = 1 + is_weighted * (np.arange(n_rows) > 100_000) * 2.5
    counts = RowDraws(CPU, n_rows, n_rows, weights).counts(keys)
    assert (counts.sum(axis=1) == n_rows).all()
    expected = len(keys) * n_rows * weights / weights.sum()
    assert 0.001 < stats.chisquare(counts.sum(axis=0), expected).pvalue < 0.999
    assert len(set(counts[:, :STRETCH].sum(axis=1))) > 1
    running = np.cumsum([0, *tickets(weights, weights.max(), n_rows)])
    ends = running / running[-1] * n_rows
    spans = np.stack([ends[:-1], ends[1:]]) if is_weighted else np.arange(n_rows)[None]
    for rows in (slice(5), slice(60_000, 135_000), slice(7, None, 3), slice(-1, None)):
        assert np.array_equal(count_within(-3, n_rows, n_rows, spans[:, rows]), counts[0, rows])


def test_a_gpu_deals_the_same_draws(gpu_backend):
    n_rows, keys = 4 * STRETCH + 20_000, np.arange(2)
    counts = gpu_backend.get(RowDraws(gpu_backend.device, n_rows, 9, None).counts(keys))
    assert np.array_equal(counts, RowDraws(CPU, n_rows, 9, None).counts(keys))


def test_totals_and_ranks_match_exact_ones():
    rng = np.random.default_rng(0)
    values, groups = rng.normal(size=999) * 10.0 ** rng.integers(-6, 6, 999), np.arange(999) % 3
    sums = totals(values, 999, groups, 3)
    assert sums == pytest.approx([math.fsum(values[i::3]) for i in range(3)], rel=4e-16)
    assert np.array_equal(totals(values[::-1], 999, groups[::-1], 3), sums)
    ranks = np.array([[1, 100, 333]])
    found = first_reaching(values, groups, None, ranks)
    assert found.tolist() == [[np.sort(values[i::3])[ranks[0, i] - 1] for i in range(3)]]
