"""The out-of-bag, .632 and .632+ estimates, against their definitions and mlxtend."""

import numpy as np
import pandas as pd
import pytest
from mlxtend.evaluate import bootstrap_point632
from numpy.testing import assert_allclose
from sklearn import linear_model, metrics, neighbors
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuselect as gs
from tests.samples import class_problem, column, linear_problem

MSE = "neg_mean_squared_error"


def by_the_paper(estimator, X, y, scoring, cv, weights=None):
    """Efron and Tibshirani (1997), in errors, with every target paired with every row."""
    scorer, n = metrics.get_scorer(scoring), len(y)
    w = np.ones(n) if weights is None else weights

    def fitted(rows):
        return clone(estimator).fit(X[rows], y[rows], sample_weight=w[rows])

    def error(model, rows, targets, weights):
        return -scorer(model, X[rows], y[targets], sample_weight=weights)

    out = np.mean([error(fitted(train), test, test, w[test]) for train, test in cv.split(X, y)])
    everyone, (i, j) = np.arange(n), np.divmod(np.arange(n * n), n)
    inside = error(fitted(everyone), everyone, everyone, w)
    gamma = error(fitted(everyone), i, j, w[i] * w[j])
    clipped = min(out, gamma)
    rate = (clipped - inside) / (gamma - inside) if min(out, gamma) > inside else 0
    plain = 0.368 * inside + 0.632 * out
    plus = plain + (clipped - inside) * 0.368 * 0.632 * rate / (1 - 0.368 * rate)
    return {"oob": -out, ".632": -plain, ".632+": -plus}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("estimator", "scoring", "n_outputs"),
    [
        (gs.Ridge(), MSE, None),
        (gs.Ridge(), "r2", 2),
        (linear_model.Ridge(), "neg_root_mean_squared_error", 2),
        (gs.Lasso(0.1, tol=1e-12, max_iter=10_000), "neg_mean_absolute_error", None),
        (gs.DecisionTreeClassifier(random_state=0), "accuracy", 3),
        (gs.DecisionTreeClassifier(max_depth=3, random_state=0), "f1_macro", 3),
        (gs.LogisticRegression(tol=1e-10), "neg_log_loss", 2),
        (gs.LogisticRegression(tol=1e-10), "roc_auc", 2),
    ],
    ids=lambda value: str(value)[:12],
)
def test_each_method_follows_its_definition(estimator, scoring, n_outputs, weighted):
    rng = np.random.default_rng(0)
    problem = linear_problem if isinstance(estimator, RegressorMixin) else class_problem
    (X, y), weights = problem(rng, 40, 4, n_outputs), rng.random(40) + 0.1 if weighted else None
    expected = by_the_paper(estimator, X, y, scoring, gs.Bootstrap(8, random_state=5), weights)
    options = {"scoring": scoring, "n_resamples": 8, "params": {"sample_weight": weights}}
    for method, estimate in expected.items():
        result = gs.bootstrap_score(estimator, X, y, method=method, random_state=5, **options)
        assert result.estimate == pytest.approx(estimate, rel=1e-6)
        assert_allclose(
            [result.scores.mean(), result.scores.std(ddof=1)], [estimate, result.std], 1e-6
        )
        assert result.plan.batched == estimator.__module__.startswith("gpuselect")


def test_every_device_gives_one_answer(gpu_backend):
    X, y = class_problem(np.random.default_rng(0), 30, 2, 2)
    for estimator in (gs.Ridge(), gs.DecisionTreeClassifier(max_depth=2, random_state=0)):
        on_cpu, on_gpu = (
            gs.bootstrap_score(estimator, rows, y, n_resamples=3, random_state=0)
            for rows in (X, gpu_backend.put(X))
        )
        assert_allclose(on_gpu.scores, on_cpu.scores)
        assert on_gpu.plan.device == gpu_backend.device.name


def test_mlxtend_agrees_on_the_same_draws(monkeypatch):
    X, y = linear_problem(np.random.default_rng(0), 400, 3)
    monkeypatch.setattr(
        bootstrap_point632, "BootstrapOutOfBag", lambda **_: gs.Bootstrap(20, random_state=0)
    )

    def both(method):
        ours = gs.bootstrap_score(
            gs.Ridge(), X, y, method=method, scoring=MSE, n_resamples=20, random_state=0
        )
        score = bootstrap_point632.bootstrap_point632_score
        return -ours.scores, score(linear_model.Ridge(), X, y, 20, method)

    assert_allclose(*both("oob"))
    # It takes the training error from each resample's model, where the papers fit all the rows.
    assert_allclose(*map(np.mean, both(".632")), rtol=0.005)


class Scripted(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self


@pytest.mark.parametrize(
    ("errors", "expected"),
    [((1, 2, 1.3), 1.7424), ((1, 0.5, 2), 0.684), ((1, 2, 0.9), 1.632), ((0, 0.5, 0.5), 0.5)],
)
def test_632_plus_stays_in_its_range(errors, expected):
    training, out_of_bag, no_information = errors

    def scorer(_, X, y):
        return -(out_of_bag if len(y) < 30 else training if all(X[:, 0] == y) else no_information)

    result = gs.bootstrap_score(
        Scripted(), column(range(30)), range(30), scoring=scorer, random_state=0
    )
    assert -result.estimate == pytest.approx(expected)


def test_shuffles_stand_in_for_all_pairs_with_other_scorers_and_frames():
    X, y = class_problem(np.random.default_rng(0), 300, 3, 3)
    X, y = pd.DataFrame(X, columns=list("abc")), pd.Series(y.astype(str), range(300, 0, -1))
    model = make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier(1))
    exact, shuffled = (
        gs.bootstrap_score(model, X, y, scoring=scoring, n_resamples=3, random_state=0)
        for scoring in (None, metrics.make_scorer(metrics.accuracy_score))
    )
    assert exact.no_information_score == pytest.approx(sum(y.value_counts(normalize=True) ** 2))
    assert shuffled.no_information_score == pytest.approx(exact.no_information_score, abs=0.015)
    assert shuffled.estimate == pytest.approx(exact.estimate, abs=0.005)


def test_shuffles_stand_in_where_there_are_too_many_pairs():
    X, y = linear_problem(np.random.default_rng(0), 2000, 2)
    options = {"scoring": "neg_mean_absolute_error", "n_resamples": 2, "random_state": 0}
    pairs = y[:, None] - gs.Ridge().fit(X, y).predict(X)
    found = gs.bootstrap_score(gs.Ridge(), X, y, **options).no_information_score
    assert found == pytest.approx(-np.abs(pairs).mean(), rel=0.01)


def test_strata_and_groups_reach_the_splitter():
    (X, _), groups = linear_problem(np.random.default_rng(0), 60, 2), np.arange(60) // 3
    y, model = groups % 2, gs.RidgeClassifier()
    options = {"n_resamples": 5, "stratify": True, "random_state": 0}
    cv = gs.Bootstrap(5, stratify=True, random_state=0)
    assert_allclose(
        gs.bootstrap_score(model, X, y, groups=groups, **options).oob_scores,
        gs.cross_val_score(model, X, y, groups=groups, cv=cv),
    )


class NeedsTheFirstRow(linear_model.Ridge):
    def fit(self, X, y):
        if 0 not in X:
            raise ValueError("no first row")
        return super().fit(X, y)


def test_resamples_without_a_score_are_left_out_and_reported():
    X, y = column(range(30)), np.arange(30.0)
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="of 20 resamples have no"):
        result = gs.bootstrap_score(NeedsTheFirstRow(), X, y, n_resamples=20, random_state=0)
    assert 0 < np.isnan(result.scores).sum() < 20
    assert result.estimate == pytest.approx(np.nanmean(result.scores))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "632"}, "'method'"),
        ({"n_resamples": 1}, "'n_resamples'"),
        ({"scoring": ["r2", MSE]}, "one scorer"),
        ({"scoring": lambda *_: {"a": 1}}, "one scorer"),
        ({"scoring": lambda *_: np.nan}, "200 of 200 resamples have no score"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gs.bootstrap_score(gs.Ridge(), *linear_problem(np.random.default_rng(0), 40, 2), **options)
