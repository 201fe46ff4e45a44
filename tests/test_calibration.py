"""Short runs of the simulations in benchmarks/calibration.py."""

from functools import partial

import pytest
from scipy.stats import binom

from benchmarks import calibration
from benchmarks.calibration import trials


def rate(trial, count):
    return trials(trial, count)[0]


def most_by_chance(count, chance=0.05):
    return binom.isf(0.005, count, chance) / count


@pytest.mark.parametrize(
    ("case", "method"),
    list(zip(calibration.METRIC_CASES, ["percentile", "bca", "basic", "bca"], strict=True)),
)
def test_95_percent_intervals_cover_about_that_often(case, method):
    covered = rate(partial(calibration.interval_covers, case, method, n_resamples=400), 200)
    assert 1 - most_by_chance(200) <= covered <= 0.99


@pytest.mark.parametrize(
    ("finds", "n_models", "count"),
    [
        (partial(calibration.splits_find, "corrected_t"), 3, 60),
        (partial(calibration.splits_find, "5x2cv_f"), 2, 40),
        (calibration.mcnemar_finds, 5, 150),
        (calibration.friedman_finds, 5, 100),
    ],
    ids=["corrected_t", "5x2cv_f", "mcnemar", "friedman"],
)
def test_compare_rarely_parts_equal_models_and_finds_a_real_lead(finds, n_models, count):
    assert rate(partial(finds, n_models, 0), count) <= most_by_chance(count)
    assert rate(partial(finds, 2, 1), 15) >= 0.8


def test_on_pure_noise_632_plus_reports_chance_where_632_does_not():
    out_of_bag, plain, plus = rate(partial(calibration.bootstrap_on_noise, n_resamples=20), 20)
    assert out_of_bag == pytest.approx(0.5, abs=0.03)
    assert plus == pytest.approx(0.5, abs=0.04)
    assert plain > 0.65


def test_on_pure_noise_nesting_reports_chance_where_the_best_score_does_not():
    best, nested = rate(partial(calibration.search_on_noise, n_folds=3), 15)
    assert nested == pytest.approx(0.5, abs=0.035)
    assert best > 0.56
