"""Bagging, and searches on out-of-bag rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, neighbors, svm
from sklearn.base import clone
from sklearn.metrics import f1_score, log_loss, make_scorer, r2_score
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuselect as gs
from tests.looping import awkward_splits, loop_scores
from tests.samples import binned_problem, column, split_scores, trees_of

X, Y = binned_problem(np.random.default_rng(0), 200)
CLASSES = np.digitize(Y, [0.5, 1.3])


@pytest.mark.parametrize(
    "member",
    [
        None,
        gs.DecisionTreeRegressor(categorical_features=[2]),
        gs.Ridge(),
        neighbors.KNeighborsRegressor(),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    "features", [{}, {"max_features": 3}, {"bootstrap_features": True}], ids=str
)
def test_it_predicts_the_mean_of_its_members_on_their_features(member, features):
    model = gs.BaggingRegressor(member, 5, random_state=0, **features).fit(X, Y)
    pairs = zip(model.estimators_, model.estimators_features_, strict=True)
    predictions = [one.predict(X[:, columns]) for one, columns in pairs]
    assert_allclose(model.predict(X), np.mean(predictions, axis=0))
    assert np.ptp(predictions, axis=0).mean() > 0.05
    assert {len(columns) for columns in model.estimators_features_} == {
        features.get("max_features", 5)
    }


def test_bagged_trees_are_a_forest_that_tries_every_feature():
    bag, forest = (
        gs.BaggingClassifier(random_state=3),
        gs.RandomForestClassifier(10, max_features=None, random_state=3),
    )
    assert_array_equal(
        bag.fit(X, CLASSES).predict_proba(X), forest.fit(X, CLASSES).predict_proba(X)
    )


def test_samples_without_replacement_follow_the_weights():
    rows, weights = np.arange(100), np.repeat([0, 1, 9, 1], 25)
    bag = gs.BaggingRegressor(None, 200, bootstrap=False, max_samples=5, random_state=0)
    trees = trees_of(bag.fit(column(rows), rows, weights))
    drawn = np.concatenate([tree.value[tree.children_left < 0, 0, 0] for tree in trees]).astype(int)
    assert len(drawn) == 1000
    assert_allclose(np.bincount(drawn // 25, minlength=4) / 1000, [0, 0.1, 0.8, 0.1], atol=0.04)


@pytest.mark.parametrize(
    ("ours", "theirs", "y"),
    [
        (gs.Ridge(30), linear_model.Ridge(30), Y),
        (gs.Lasso(0.1, tol=1e-9), linear_model.Lasso(0.1, tol=1e-9), Y),
        (gs.RidgeClassifier(30), linear_model.RidgeClassifier(30), CLASSES),
    ],
)
def test_a_batch_of_linear_members_equals_scikit_learns_fits(backend, ours, theirs, y):
    kind, method = (
        (gs.BaggingRegressor, "predict") if y is Y else (gs.BaggingClassifier, "decision_function")
    )
    weights = np.random.default_rng(0).integers(0, 3, 200)
    batched = kind(ours, 3, random_state=0).fit(backend.put(X), y, weights)
    expected = getattr(kind(theirs, 3, random_state=0).fit(X, y, weights), method)(X)
    assert_allclose(backend.predict(batched, X, method), expected, atol=1e-6)


def test_a_sample_of_one_class_does_not_stop_a_bag():
    y = np.arange(12) < 1
    model = gs.BaggingClassifier(gs.LogisticRegression(), random_state=0).fit(X[:12], y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("member", [gs.LogisticRegression(), svm.SVC()], ids=repr)
def test_a_search_over_other_members_equals_the_loop(member):
    bag, grid = (
        gs.BaggingClassifier(member, random_state=0),
        {"n_estimators": [1, 4], "estimator__C": [0.001, 1]},
    )
    splits = awkward_splits(np.random.default_rng(0), 200)
    search = gs.GridSearchCV(bag, grid, cv=splits).fit(X, CLASSES)
    assert_allclose(
        split_scores(search),
        loop_scores(bag, ParameterGrid(grid), X, CLASSES, None, splits, "accuracy"),
    )
    assert search.plan_.n_fits == 6


class TestOutOfBag:
    @pytest.mark.parametrize(
        ("model", "name"),
        [
            (gs.RandomForestRegressor(), "max_depth"),
            (gs.ExtraTreesRegressor(bootstrap=True), "max_leaf_nodes"),
            (
                gs.BaggingRegressor(gs.DecisionTreeRegressor(), max_features=4),
                "estimator__max_depth",
            ),
            (gs.BaggingRegressor(gs.Ridge()), "estimator__alpha"),
        ],
    )
    def test_scores_are_those_of_each_candidate_alone(self, model, name):
        model, grid = (
            clone(model).set_params(random_state=0),
            {"n_estimators": [30, 40], name: [2, 900]},
        )
        search = gs.GridSearchCV(model, grid, cv="oob", return_train_score=True).fit(X, Y)
        alone = [
            clone(model).set_params(oob_score=True, **p).fit(X, Y) for p in ParameterGrid(grid)
        ]
        assert_allclose(search.cv_results_["mean_test_score"], [one.oob_score_ for one in alone])
        assert_allclose(search.cv_results_["mean_train_score"], [one.score(X, Y) for one in alone])
        assert (search.n_splits_, search.plan_.n_fits) == (1, 1 + ("alpha" in name))

    def test_no_member_scores_a_row_that_it_trained_on(self):
        noise = np.random.default_rng(0).normal(size=200)
        for member in (None, neighbors.KNeighborsRegressor(1)):
            model = gs.BaggingRegressor(member, 40, random_state=0)
            assert (
                gs.cross_val_score(model, X, noise, cv="oob")
                < 0
                < model.fit(X, noise).score(X, noise) - 0.7
            )

    def test_any_scorer_and_weights(self):
        forest, weights = gs.RandomForestClassifier(40, random_state=0), np.linspace(1, 2, 200)
        scoring = {"f1": make_scorer(f1_score, average="macro"), "loss": "neg_log_loss"}
        results = (
            gs.GridSearchCV(forest, {}, cv="oob", scoring=scoring, refit=False)
            .fit(X, CLASSES, sample_weight=weights)
            .cv_results_
        )
        chances = forest.set_params(oob_score=True).fit(X, CLASSES, weights).oob_decision_function_
        assert_allclose(
            results["mean_test_loss"], -log_loss(CLASSES, chances, sample_weight=weights)
        )
        assert_allclose(
            results["mean_test_f1"],
            f1_score(CLASSES, chances.argmax(1), average="macro", sample_weight=weights),
        )

    def test_rows_that_are_never_out_are_left_out_with_a_warning(self, backend):
        x, forest = column(range(20)), gs.RandomForestRegressor(2, random_state=0)
        with pytest.warns(UserWarning, match="every member's sample"):
            (score,) = gs.cross_val_score(forest, backend.put(x), 1000 + x[:, 0], cv="oob")
        with pytest.warns(UserWarning, match="every tree's sample"):
            predicted = forest.set_params(oob_score=True).fit(x, 1000 + x[:, 0]).oob_prediction_
        was_out = ~np.isnan(predicted)
        assert_allclose(score, r2_score(1000 + x[was_out, 0], predicted[was_out]))

    @pytest.mark.parametrize(
        "model",
        [
            gs.Ridge(),
            gs.ExtraTreesRegressor(),
            svm.SVR(),
            make_pipeline(StandardScaler(), gs.RandomForestRegressor()),
        ],
        ids=repr,
    )
    def test_other_models_are_refused(self, model):
        with pytest.raises(ValueError, match="needs a forest or a bagged model"):
            gs.cross_val_score(model, X, Y, cv="oob")
