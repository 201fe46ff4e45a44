"""Pruning, leaf limits, monotonic constraints, warm starts, several outputs and random splits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import ensemble, tree
from sklearn.base import clone

import gpuselect as gs
from tests.samples import assert_same_trees, binned_problem, column, trees_of

RNG = np.random.default_rng(0)
X, Y = binned_problem(RNG, 400)
WEIGHTS = RNG.lognormal(size=400)
CLASSES = np.digitize(Y, [0.5, 1.3])


def both(kind, y, **params):
    return [
        getattr(m, f"DecisionTree{kind}")(random_state=0, **params).fit(X, y, WEIGHTS)
        for m in (gs, tree)
    ]


@pytest.mark.parametrize(
    "params",
    [
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 25},
        {"ccp_alpha": 0.004},
        {"max_leaf_nodes": 30, "ccp_alpha": 0.006, "max_depth": 5},
    ],
    ids=str,
)
def test_limits_after_growth_match_scikit_learn(params):
    ours, theirs = both("Regressor", Y, **params)
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("kind", "y", "criterion"),
    [
        ("Regressor", Y, "squared_error"),
        ("Regressor", np.exp(Y), "poisson"),
        ("Classifier", CLASSES, "entropy"),
    ],
)
def test_the_pruning_path_matches_scikit_learn(kind, y, criterion):
    models = both(kind, y, max_depth=4, min_samples_leaf=8, criterion=criterion)
    ours, theirs = (model.cost_complexity_pruning_path(X, y, WEIGHTS) for model in models)
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    assert_allclose(ours.impurities, theirs.impurities)
    sizes = [
        models[0].set_params(ccp_alpha=a).fit(X, y, WEIGHTS).get_n_leaves() for a in ours.ccp_alphas
    ]
    assert (np.diff(sizes) < 0).all()
    assert sizes[-1] == 1


@pytest.mark.parametrize(
    "kind",
    [
        "DecisionTreeRegressor",
        "RandomForestRegressor",
        "ExtraTreesClassifier",
        "HistGradientBoostingRegressor",
        "HistGradientBoostingClassifier",
    ],
)
def test_predictions_follow_monotonic_constraints(kind):
    y = Y if "Regressor" in kind else Y > 1
    model = getattr(gs, kind)(monotonic_cst=[-1, 1, 0, 0, 1], random_state=0).fit(X, y)
    assert model.score(X, y) > 0.6
    predict = model.predict if "Regressor" in kind else lambda X: model.predict_proba(X)[:, 1]
    for feature, sign in ((0, -1), (1, 1), (4, 1)):
        curves = [predict(np.where(np.arange(5) == feature, value, X)) for value in range(30)]
        assert (sign * np.diff(curves, axis=0) >= -1e-12).all()


class TestSeveralOutputs:
    @pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
    def test_targets_match_scikit_learn(self, criterion):
        y = np.column_stack([np.exp(Y), X[:, 3] / 5 + 1, np.full(400, 1e3)])
        ours, theirs = both("Regressor", y, max_depth=3, criterion=criterion)
        assert_allclose(ours.predict(X), theirs.predict(X))
        assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
        assert ours.tree_.value.shape == theirs.tree_.value.shape

    @pytest.mark.parametrize("criterion", ["gini", "entropy"])
    def test_classes_match_scikit_learn(self, criterion):
        y = np.column_stack([np.array(list("abc"))[CLASSES], np.where(X[:, 3] > 9, "p", "q")])
        ours, theirs = both(
            "Classifier",
            y,
            max_depth=3,
            criterion=criterion,
            class_weight="balanced",
            min_impurity_decrease=0.01,
        )
        assert_array_equal(ours.predict(X), theirs.predict(X))
        for one, other in zip(ours.predict_proba(X), theirs.predict_proba(X), strict=True):
            assert_allclose(one, other)

    @pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
    def test_a_gpu_grows_the_same_trees(self, gpu_backend, kind):
        y = np.column_stack([CLASSES, X[:, 3] // 15])[:40]
        forest = getattr(gs, f"RandomForest{kind}")(2, max_depth=2, random_state=0)
        expected = clone(forest).fit(X[:40], y)
        assert_same_trees(forest.fit(gpu_backend.put(X[:40]), y), expected)
        assert_array_equal(gpu_backend.predict(forest, X[:9]), expected.predict(X[:9]))

    @pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
    def test_a_search_scores_as_scikit_learns_does(self, kind):
        from sklearn.model_selection import cross_val_predict, cross_val_score

        y, forest = (
            np.column_stack([Y > 1, X[:, 3] > 9]).astype(int),
            getattr(gs, f"RandomForest{kind}")(5, random_state=0),
        )
        assert_allclose(gs.cross_val_score(forest, X, y), cross_val_score(forest, X, y))
        assert_allclose(gs.cross_val_predict(forest, X, y), cross_val_predict(forest, X, y))


class TestWarmStart:
    @pytest.mark.parametrize(
        "model",
        [
            gs.RandomForestClassifier(oob_score=True, ccp_alpha=0.002, categorical_features=[2]),
            gs.BaggingClassifier(max_features=3),
            gs.BaggingClassifier(gs.LogisticRegression()),
            gs.HistGradientBoostingClassifier(early_stopping=True),
        ],
        ids=repr,
    )
    def test_two_fits_equal_one(self, model):
        size = "max_iter" if hasattr(model, "max_iter") else "n_estimators"
        model = clone(model).set_params(random_state=0, **{size: 30})
        expected = clone(model).fit(X, CLASSES)
        model.set_params(warm_start=True, **{size: 25}).fit(X, CLASSES)
        model.set_params(**{size: 30}).fit(X, CLASSES)
        assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-9)
        assert getattr(model, "oob_score_", 0) == getattr(expected, "oob_score_", 0)
        with pytest.raises(ValueError, match="larger or equal"):
            model.set_params(**{size: 2}).fit(X, CLASSES)
        with pytest.raises(ValueError, match="classes"):
            model.set_params(**{size: 40}).fit(X, CLASSES + 1)

    def test_new_data_adds_trees_and_keeps_the_old_ones(self):
        forest = gs.RandomForestRegressor(2, warm_start=True).fit(X, Y)
        before = forest.predict(X)
        with pytest.warns(UserWarning, match="does not fit new trees"):
            forest.fit(X, Y + 50)
        forest.set_params(n_estimators=4).fit(X[:50], np.full(50, 100.0))
        assert_allclose(forest.predict(X), before / 2 + 50)


class TestRandomSplits:
    @pytest.mark.parametrize("n_rows", [20, 20_000])
    def test_thresholds_are_uniform_over_the_values(self, n_rows):
        x = np.linspace(0, 1, n_rows) ** 2
        forest = gs.ExtraTreesRegressor(2000, max_depth=1, random_state=0).fit(column(x), x)
        assert (
            stats.kstest([tree.threshold[0] for tree in trees_of(forest)], "uniform").pvalue > 0.01
        )

    def test_scores_are_scikit_learns(self):
        X, y = binned_problem(np.random.default_rng(1), 3000)
        ours, theirs = (
            m.ExtraTreesRegressor(60, random_state=0).fit(X[:1000], y[:1000])
            for m in (gs, ensemble)
        )
        assert abs(ours.score(X[1000:], y[1000:]) - theirs.score(X[1000:], y[1000:])) < 0.015
        assert ours.score(X[:1000], y[:1000]) > 0.9999


@pytest.mark.parametrize("kind", ["AdaBoost", "Bagging", "ExtraTrees", "HistGradientBoosting"])
def test_sparse_input_gives_the_dense_model(kind):
    thin, model = X * (X > 20), getattr(gs, f"{kind}Regressor")(random_state=0)
    expected = clone(model).fit(thin, Y).predict(thin)
    assert_array_equal(
        model.fit(sparse.csc_array(thin), Y).predict(sparse.csr_array(thin)), expected
    )
