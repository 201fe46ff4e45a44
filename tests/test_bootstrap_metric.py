"""Intervals for fixed predictions, against scikit-learn's metrics and SciPy's intervals."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics

import gpuselect as gs
from gpuselect.backend.device import CPU
from gpuselect.metrics import order
from gpuselect.metrics.regression import REGRESSION_METRICS
from gpuselect.resampling.resampler import Resampler, class_codes, find_units
from gpuselect.uncertainty import metric, statistic
from gpuselect.uncertainty.predictions import response_methods
from tests.test_metrics import BINARY_ONLY, CLASS_METRICS, Echo, EchoClassifier


def resamples(y, count, stratify=False, groups=None):
    units = find_units(len(y), class_codes(y), stratify, groups)
    return [np.repeat(np.arange(len(y)), c) for c in Resampler(CPU, units, 0).counts(range(count))]


def run(*arguments, n_resamples=6, method="percentile", **options):
    return gs.bootstrap_metric(
        *arguments, n_resamples=n_resamples, method=method, random_state=0, **options
    )


def scored(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    return y, y + rng.normal(size=n_rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", [*CLASS_METRICS, *REGRESSION_METRICS])
def test_each_resample_scores_as_its_rows_do_in_scikit_learn(backend, name, weighted):
    rng, classes = np.random.default_rng(0), np.array([0, 1] if name in BINARY_ONLY else [-3, 1, 5])
    weights = rng.integers(0, 4, 48) * 0.7 if weighted else np.ones(48)
    if name in REGRESSION_METRICS:
        y = rng.normal(size=(48, 2)) + 1e6
        echo, response = Echo(), y + rng.normal(size=y.shape)
    else:
        y, echo = rng.choice(classes, 48), EchoClassifier(classes)
        response = rng.multinomial(4, np.full(len(classes), 1 / len(classes)), size=48) / 4
    given = echo.predict(response) if response_methods(name) == ("predict",) else response
    result = run(
        y, backend.put(given), name, n_resamples=3, sample_weight=weights if weighted else None
    )
    expected = [
        metrics.get_scorer(name)(echo, response[rows], y[rows], sample_weight=weights[rows])
        for rows in [np.arange(48), *resamples(y, 3)]
    ]
    assert_allclose([result.estimate, *result.bootstrap_distribution], expected, 1e-9, 1e-14)
    assert (result.batched, result.device) == (True, backend.device.name)


@pytest.mark.parametrize("function", [*statistic._SCORER_NAMES, metrics.roc_auc_score])
def test_scikit_learns_functions_are_batched_and_keep_their_sign(function):
    y, z = scored(60)
    name = statistic.scorer_name(function, z)
    z = (z > 0.5) * 1 if response_methods(name) == ("predict",) else stats.norm.cdf(z)
    fast, slow = run(y, z, function), run(y, z, lambda *arrays: function(*arrays))
    assert (fast.batched, slow.batched) == (True, False)
    assert_allclose(fast.bootstrap_distribution, slow.bootstrap_distribution)


@pytest.mark.parametrize(
    ("scoring", "function"),
    [
        ("neg_median_absolute_error", lambda y, z: -metrics.median_absolute_error(y, z)),
        ("roc_auc_ovo", metrics.roc_auc_score),
        (
            metrics.make_scorer(
                metrics.roc_auc_score, response_method="predict_proba", max_fpr=0.5
            ),
            lambda y, z: metrics.roc_auc_score(y, z, max_fpr=0.5),
        ),
    ],
)
def test_other_scorers_are_called_for_each_resample(scoring, function):
    y, z = scored(40)
    result, z = run(y, stats.norm.cdf(z), scoring), stats.norm.cdf(z)
    assert_allclose(result.bootstrap_distribution, [function(y[i], z[i]) for i in resamples(y, 6)])


def test_text_labels_in_series_and_a_class_that_is_only_predicted():
    y, predicted = pd.Series(list("abb" * 9), range(27, 0, -1)), list("abb" * 8 + "cab")
    expected = [
        metrics.f1_score(y.to_numpy()[i], np.array(predicted)[i], average="macro")
        for i in resamples(y, 20)
    ]
    assert_allclose(run(y, predicted, "f1_macro", n_resamples=20).bootstrap_distribution, expected)


def scipys(result, samples, function, method, **options):
    """SciPy's interval, from our resamples."""
    known = SimpleNamespace(bootstrap_distribution=result.bootstrap_distribution)
    options |= {"vectorized": False, "n_resamples": 0, "bootstrap_result": known}
    return stats.bootstrap(samples, function, method=method, confidence_level=0.9, **options)


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
@pytest.mark.parametrize("name", ["roc_auc", "accuracy", "neg_mean_squared_error"])
def test_intervals_equal_scipys(name, method):
    y, z = scored(64)
    z, function = {
        "roc_auc": (z.round(1), metrics.roc_auc_score),
        "accuracy": ((z > 0.5) * 1, metrics.accuracy_score),
        "neg_mean_squared_error": (z, lambda y, z: -np.mean((y - z) ** 2)),
    }[name]
    result = run(y, z, name, method=method, n_resamples=500, confidence_level=0.9)
    expected = scipys(result, (y, z), function, method, paired=True)
    assert_allclose(result.confidence_interval, expected.confidence_interval)
    assert result.standard_error == pytest.approx(expected.standard_error)


def test_a_paired_difference_uses_the_same_resamples_for_both(backend):
    y, z = scored(30)
    other = z + np.random.default_rng(1).normal(size=30)

    def difference(y, one, other):
        return metrics.roc_auc_score(y, one) - metrics.roc_auc_score(y, other)

    options = {"method": "bca", "n_resamples": 30, "confidence_level": 0.9}
    result = run(backend.put(y), backend.put(z), "roc_auc", baseline=backend.put(other), **options)
    expected = [difference(y[i], z[i], other[i]) for i in [np.arange(30), *resamples(y, 30)]]
    assert_allclose([result.estimate, *result.bootstrap_distribution], expected, atol=1e-14)
    interval = scipys(result, (y, z, other), difference, "bca", paired=True).confidence_interval
    assert_allclose(result.confidence_interval, interval)


def test_strata_are_scipys_separate_samples():
    y, z = scored(50)
    result = run(
        y, z, "roc_auc", stratify=True, method="bca", n_resamples=500, confidence_level=0.9
    )
    expected = scipys(result, (z[y == 1], z[y == 0]), lambda a, b: np.mean(a[:, None] > b), "bca")
    assert_allclose(result.confidence_interval, expected.confidence_interval)


def test_groups_of_copies_count_as_single_rows():
    (y, z), rows = scored(40), np.tile(np.arange(40), 3)
    single = run(y, z, "roc_auc", method="bca", n_resamples=200)
    grouped = run(y[rows], z[rows], "roc_auc", groups=rows, method="bca", n_resamples=200)
    assert_allclose(grouped.confidence_interval, single.confidence_interval)


def test_ranking_sorts_once_and_the_jackknife_is_linear(monkeypatch):
    sorts, sets, rank = [], [], order.FixedOrder.rank
    monkeypatch.setattr(
        order.FixedOrder,
        "rank",
        lambda self, w: (sorts.append(self), sets.append(len(w)), rank(self, w))[2],
    )
    run(*scored(20_000), "roc_auc", method="bca", n_resamples=200)
    assert len(set(sorts)) == 1 < len(sorts)
    assert sum(sets) == 1 + 200 + metric._JACKKNIFE_BLOCKS


def test_the_jackknife_over_blocks_finds_the_acceleration(monkeypatch):
    errors, found = np.random.default_rng(0).lognormal(sigma=1.5, size=8000), []
    levels = metric.intervals.bca_levels
    monkeypatch.setattr(metric.intervals, "bca_levels", lambda *a: found.append(a[3]) or levels(*a))
    run(errors, 0 * errors, metrics.mean_absolute_error, method="bca", n_resamples=50)
    assert found == [pytest.approx(stats.skew(errors) / (6 * np.sqrt(8000)), abs=0.002)]
    assert found[0] > 0.01


def test_threads_and_memory_change_nothing(monkeypatch):
    y, z = scored(3000)
    expected = run(y, z, "roc_auc", n_resamples=40, n_jobs=1).bootstrap_distribution
    monkeypatch.setenv("GPUSELECT_MEMORY", "3MB")
    sizes, counts = [], Resampler.counts
    monkeypatch.setattr(
        Resampler, "counts", lambda self, n: sizes.append(len(n)) or counts(self, n)
    )
    assert_array_equal(
        run(y, z, "roc_auc", n_resamples=40, n_jobs=2).bootstrap_distribution, expected
    )
    assert max(sizes) == 1
    monkeypatch.setenv("GPUSELECT_MEMORY", "100KB")
    with pytest.raises(MemoryError, match="3,000 rows"):
        run(y, z, "roc_auc")


@pytest.mark.parametrize("scoring", ["roc_auc", lambda y, z: float(z @ y) / int(y.sum())])
def test_resamples_that_lack_a_class_are_left_out_and_reported(scoring):
    y, z = (np.arange(30) < 2) * 1, np.random.default_rng(0).normal(size=30)
    lacking = [not y[rows].any() for rows in resamples(y, 100)]
    with pytest.warns(UserWarning, match=f"undefined on {sum(lacking)} of 100 resamples"):
        result = run(y, z, scoring, n_resamples=100, method="bca")
    assert_array_equal(np.isnan(result.bootstrap_distribution), lacking)
    assert np.isfinite([*result.confidence_interval, result.standard_error]).all()
    assert np.isfinite(run(y, z, scoring, stratify=True).bootstrap_distribution).all()


def test_a_perfect_score_has_no_width_and_says_so():
    with pytest.warns(UserWarning, match="no width"):
        assert run([0, 1] * 9, [0, 1] * 9, "accuracy", method="bca").confidence_interval == (1, 1)


@pytest.mark.parametrize(
    ("y", "predicted", "scoring", "options", "message"),
    [
        ([0, 1], [0, 1, 1], "accuracy", {}, "y_pred has 3 rows"),
        ([0, 1], [0, 1], "accuracy", {"baseline": [1]}, "baseline has 1 rows"),
        ([0], [0], "accuracy", {}, "at least 2 rows"),
        ([0, 1], [0.2, 0.7], "accuracy", {}, "y_pred is continuous"),
        ([0, 1], ["0", "1"], "accuracy", {}, "string and number"),
        ([0, 1], [0.2, np.nan], "roc_auc", {}, "y_pred contains NaN"),
        ([1, 1], [0.2, 0.7], "roc_auc", {}, "two classes"),
        ([0, 1, 2], [0.2, 0.7, 0.9], "neg_log_loss", {}, "each of the 3 classes"),
        ([0, 1], [0.2, 1.7], "neg_log_loss", {}, "probabilities"),
        (["a", "b"], ["a", "b"], "f1", {}, "pos_label"),
        ([0, 1], [[0, 1], [1, 0]], "r2", {}, "shape"),
        ([0, 1], [0, 1], "auc", {}, "'auc' is not a valid scoring"),
        ([0, 1], [0, 1], lambda model, X, y: 0, {}, "y_true and y_pred"),
        ([0, 1], [0, 1], "r2", {"method": "t"}, "'method'"),
        ([0, 1], [0, 1], "r2", {"confidence_level": 95}, "'confidence_level'"),
        ([0.5, 1], [0, 1], "r2", {"stratify": True}, "class labels"),
        (range(50), range(50), lambda y, _: len(set(y)), {"method": "bca"}, "too biased"),
    ],
)
def test_bad_input_is_named(y, predicted, scoring, options, message):
    with pytest.raises(ValueError, match=message):
        run(y, predicted, scoring, **options)


def test_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(gs.DeviceError):
        run(*scored(20), "roc_auc", device="cuda")
