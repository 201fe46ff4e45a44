"""Gradient boosting, beside scikit-learn's and against its own definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.metrics import log_loss, make_scorer, mean_absolute_error

import gpuselect as gs
from gpuselect.ensemble.gradient.rules import exponential
from tests.samples import assert_same_trees, binned_problem, column, trees_of

Regressor, Classifier = gs.HistGradientBoostingRegressor, gs.HistGradientBoostingClassifier


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"loss": "poisson"},
        {"loss": "gamma"},
        {"loss": "absolute_error", "max_iter": 1, "max_depth": 2},
        {"l2_regularization": 30.0, "max_leaf_nodes": None, "max_depth": 4},
        {"max_leaf_nodes": None, "min_samples_leaf": 60, "learning_rate": 0.5},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_targets_match_scikit_learn(params, is_weighted):
    rng = np.random.default_rng(0)
    X, y = binned_problem(rng, 1500)
    X[rng.random(X.shape) < 0.05], y = np.nan, np.exp(y / 2)
    weights, params = rng.lognormal(size=1500) if is_weighted else None, {"max_iter": 15} | params
    ours = Regressor(**params).fit(X, y, weights)
    theirs = ensemble.HistGradientBoostingRegressor(**params).fit(X, y, weights)
    assert_allclose(list(ours.staged_predict(X)), list(theirs.staged_predict(X)), rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classes_match_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    (X, y), weights = binned_problem(rng, 1500, n_classes), rng.lognormal(size=1500)
    y[:400] = 0
    params = {"max_iter": 10, "max_leaf_nodes": 6, "class_weight": "balanced"}
    ours = Classifier(**params).fit(X, y, weights)
    theirs = ensemble.HistGradientBoostingClassifier(**params).fit(X, y, weights)
    for name in ("staged_decision_function", "staged_predict_proba", "staged_predict"):
        assert_allclose(*(list(getattr(m, name)(X)) for m in (ours, theirs)), atol=1e-6)
    assert (ours.n_iter_, ours.n_trees_per_iteration_) == (10, theirs.n_trees_per_iteration_)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.8])
def test_a_quantile_leaf_is_the_quantile_of_its_rows(backend, level):
    rng = np.random.default_rng(0)
    (X, y), weights = binned_problem(rng, 120), rng.integers(1, 4, 120)
    model = Regressor("quantile", quantile=level, max_iter=1, learning_rate=1, max_leaf_nodes=3)
    predicted = backend.predict(model.fit(backend.put(X), y, weights), X)
    assert len(np.unique(predicted)) == 3
    for value in np.unique(predicted):
        rows = np.repeat(y, weights * (predicted == value))
        assert_allclose(value, np.quantile(rows, level, method="averaged_inverted_cdf"))


def test_its_exponential_is_accurate():
    values = np.linspace(-100, 100, 401)
    assert_allclose([exponential(value) for value in values], np.exp(values), rtol=1e-12)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e30, 0), (1, 1e9)])
def test_the_targets_units_change_nothing(scale, shift):
    X, y = binned_problem(np.random.default_rng(0), 500)
    expected = Regressor(max_iter=10).fit(X, y).predict(X)
    model = Regressor(max_iter=10).fit(X, y * scale + shift, np.full(500, 1e-9))
    assert_allclose((model.predict(X) - shift) / scale, expected, atol=1e-5)


@pytest.mark.large
def test_hessians_that_vanish_leave_probabilities_finite(backend):
    X, y = column(range(90)), np.arange(90) // 3
    model = Classifier(learning_rate=1, min_samples_leaf=1).fit(backend.put(X), y)
    assert_allclose(backend.predict(model, X, "predict_proba").sum(axis=1), 1)


def test_each_node_draws_its_own_features():
    X, y = binned_problem(np.random.default_rng(0), 500)
    all_, some = (
        Regressor(max_features=f, learning_rate=1e-3, random_state=0).fit(X, y) for f in (1.0, 0.2)
    )
    assert {tree.feature[0] for tree in trees_of(all_)} <= {0, 1}
    assert np.bincount([tree.feature[0] for tree in trees_of(some)]).min() > 8
    assert len(set(trees_of(some)[0].feature)) > 3


class TestEarlyStopping:
    X, y = binned_problem(np.random.default_rng(0), 1200, 3)

    def test_given_rows_stop_it_where_scikit_learn_stops(self):
        weights = np.random.default_rng(1).lognormal(size=900)
        params, given = (
            {"max_leaf_nodes": 4, "max_iter": 900, "learning_rate": 0.5},
            {"X_val": self.X[900:], "y_val": self.y[900:]},
        )
        ours = Classifier(**params).fit(self.X[:900], self.y[:900], weights, **given)
        theirs = ensemble.HistGradientBoostingClassifier(**params, early_stopping=True).fit(
            self.X[:900], self.y[:900], weights, **given
        )
        assert 10 < ours.n_iter_ == theirs.n_iter_ < 900
        # Its thresholds hug one side of a gap, so a few held-out rows go the other way.
        assert_allclose(ours.validation_score_, theirs.validation_score_, rtol=2e-3)
        assert_allclose(ours.train_score_, theirs.train_score_, rtol=1e-5)
        assert_allclose(
            -ours.validation_score_[-1], log_loss(self.y[900:], ours.predict_proba(self.X[900:]))
        )

    @pytest.mark.parametrize(
        "scoring", ["loss", None, make_scorer(mean_absolute_error, greater_is_better=False)]
    )
    def test_one_run_serves_every_max_iter(self, scoring):
        model = Classifier(early_stopping=True, scoring=scoring, max_iter=500, random_state=0)
        seen, cv = [], [(np.arange(900), np.arange(900, 1200))]
        search = gs.GridSearchCV(
            model,
            {"max_iter": [4, 500]},
            cv=cv,
            scoring=lambda m, *_: seen.append(m) or 0,
            refit=False,
        )
        assert search.fit(self.X, self.y).plan_.n_fits == 1
        for fitted, max_iter in zip(seen, (4, 500), strict=True):
            assert_same_trees(
                fitted, model.set_params(max_iter=max_iter).fit(self.X[:900], self.y[:900])
            )
        assert 10 <= model.n_iter_ == len(model.validation_score_) - 1 < 200
        assert trees_of(model)[0].n_node_samples[0] == 810

    def test_copies_of_a_row_are_held_out_together(self):
        """Otherwise noise would seem to be learnt, and the run would go on."""
        rng = np.random.default_rng(0)
        X, y, cv = (
            rng.normal(size=(300, 5)),
            rng.normal(size=300),
            [(np.arange(2500) % 250, np.arange(250, 300))],
        )
        results = gs.cross_validate(
            Regressor(early_stopping=True, random_state=0), X, y, cv=cv, return_estimator=True
        )
        assert results["estimator"][0].n_iter_ < 25

    def test_it_is_on_for_large_data(self):
        X, y = binned_problem(np.random.default_rng(0), 10_001)
        assert [Regressor(max_iter=1).fit(X[n:], y[n:]).do_early_stopping_ for n in (0, 1)] == [
            True,
            False,
        ]


@pytest.mark.parametrize(
    ("params", "y", "error", "cause"),
    [
        ({"loss": "poisson"}, [-1, 1, 2], ValueError, "non-negative"),
        ({"loss": "gamma"}, [0, 1, 2], ValueError, "strictly positive"),
        ({"loss": "quantile"}, [0, 1, 2], ValueError, "needs a quantile"),
        ({}, [0, 1, 1e200], ValueError, "out of range"),
        ({"early_stopping": True}, [0, 1, 2], ValueError, "no rows to validate"),
        ({"interaction_cst": "pairwise"}, [0, 1, 2], gs.NotSupportedError, "interaction_cst"),
        (
            {"loss": "absolute_error", "monotonic_cst": [1]},
            [0, 1, 2],
            gs.NotSupportedError,
            "monotonic",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_its_cause(params, y, error, cause):
    with pytest.raises(error, match=cause):
        Regressor(**params).fit(column(range(3)), y)


def test_staged_predictions_come_in_blocks_under_a_small_budget(monkeypatch):
    X, y = binned_problem(np.random.default_rng(0), 3000)
    model = Regressor(max_iter=30).fit(X, y)
    expected = list(model.staged_predict(X))
    monkeypatch.setenv("GPUSELECT_MEMORY", "1MB")
    assert_array_equal(list(model.staged_predict(X)), expected)
    assert_array_equal(expected[-1], model.predict(X))
