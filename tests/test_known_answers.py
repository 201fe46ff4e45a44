"""Small inputs with known right answers, each for a kind of fault, on every backend."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit

import gpuselect as gs
from tests.oracle import exact_ridge
from tests.samples import assert_same_trees, column, linear_problem


def last_row_held_out(estimator, X, y):
    n = len(y)
    results = gs.cross_validate(
        estimator,
        X,
        y,
        cv=[(np.arange(n - 1), [n - 1])],
        scoring="neg_mean_squared_error",
        return_estimator=True,
    )
    return results["estimator"][0]


class TestFoldsAndScores:
    def test_zero_weight_rows_do_not_count(self, backend):
        X = column(range(4))
        tree = gs.DecisionTreeRegressor(min_samples_leaf=2).fit(
            backend.put(X), [0, 0, 9, 9], [1, 1, 1, 0]
        )
        assert_array_equal(backend.predict(tree, X), 3)

    @pytest.mark.parametrize("classes", [[-5, 7, 40], ["ant", "bee", "cat"]])
    def test_a_class_is_missing_from_a_fold(self, backend, classes):
        X, y, cv = backend.put(column(range(9))), np.repeat(classes, 3), KFold(3)
        tree = gs.DecisionTreeClassifier(random_state=0)
        assert_array_equal(gs.cross_val_score(tree, X, y, cv=cv), 0)
        with pytest.warns(RuntimeWarning, match="2 of the 3 classes"):
            probabilities = backend.get(
                gs.cross_val_predict(tree, X, y, cv=cv, method="predict_proba")
            )
        nearest = [1, 1, 1, 0, 0, 2, 1, 1, 1]
        assert_array_equal(probabilities, np.eye(3)[nearest])
        labels = gs.cross_val_predict(tree, X, y, cv=cv)
        assert_array_equal(
            labels if y.dtype.kind == "U" else backend.get(labels), np.take(classes, nearest)
        )

    @pytest.mark.parametrize(("weights", "winner"), [([1, 1, 1, 9], 1e6), (None, 1e-6)])
    def test_weights_reach_the_scorer(self, backend, weights, winner):
        search = gs.GridSearchCV(
            gs.Ridge(),
            {"alpha": [1e-6, 1e6]},
            cv=[([0, 1], [2, 3])],
            scoring="neg_mean_squared_error",
        )
        search.fit(backend.put(column([-1, 1, 2, 1])), [-1, 1, 2, 0], sample_weight=weights)
        assert search.best_params_ == {"alpha": winner}

    @pytest.mark.filterwarnings("ignore:R.2 score is not well-defined", "ignore:One or more")
    def test_nan_does_not_win(self, backend):
        X, y = backend.put(column(range(6))), 2 * np.arange(6)
        search = gs.GridSearchCV(gs.Ridge(), {"alpha": [1000, 0.001]}, cv=LeaveOneOut())
        with pytest.raises(ValueError, match="R2 needs two test rows"):
            search.fit(X, y)
        assert search.set_params(scoring="neg_mean_squared_error").fit(X, y).best_params_ == {
            "alpha": 0.001
        }

    @pytest.mark.parametrize(
        ("estimator", "name"),
        [(gs.Ridge(), "alpha"), (gs.DecisionTreeRegressor(), "min_samples_leaf")],
    )
    def test_an_unseeded_splitter_is_asked_once(self, backend, estimator, name, monkeypatch):
        monkeypatch.setenv("GPUSELECT_MEMORY", "40KB")
        X, y = linear_problem(np.random.default_rng(0), 24, 2)
        search = gs.GridSearchCV(estimator, {name: [2, 3, 4, 2]}, cv=ShuffleSplit(3, test_size=8))
        scores = search.fit(backend.put(X), y).cv_results_["mean_test_score"]
        assert scores[0] == scores[3]

    def test_rows_never_out_of_bag_are_left_out(self, backend):
        forest = gs.RandomForestRegressor(2, oob_score=True, random_state=0)
        with pytest.warns(UserWarning, match="in every tree's sample"):
            forest.fit(backend.put(column(range(20))), 1000 + np.arange(20))
        assert 0 < np.isnan(forest.oob_prediction_).sum() < 20
        assert np.nanmin(forest.oob_prediction_) >= 1000
        assert forest.oob_score_ > 0.8


class TestLinearModels:
    @pytest.mark.parametrize(("mean", "dtype"), [(1e5, np.float32), (1.7e9, np.float64)])
    def test_a_large_mean_keeps_the_signal(self, backend, mean, dtype):
        X = column(mean + np.arange(6), dtype)
        model = gs.Ridge(0.5).fit(backend.put(X), 2 * np.arange(6, dtype=dtype))
        assert_allclose(model.coef_, [35 / 18], rtol=1e-12)
        assert_allclose(backend.predict(model, X), 5 + 35 / 18 * (np.arange(6) - 2.5), atol=1e-5)

    def test_a_huge_held_out_row_cancels_nothing(self, backend):
        model = last_row_held_out(
            gs.Ridge(1), backend.put(column([1, 2, 3, 4, 1e9])), [2, 4, 6, 8, 0]
        )
        assert_allclose(model.coef_, [5 / 3], rtol=1e-12)

    @pytest.mark.parametrize(
        ("estimator", "slope"), [(gs.Ridge(1), 0.8), (gs.LinearRegression(), 1)]
    )
    @pytest.mark.parametrize("scale", [1e5, 1e12])
    def test_no_cutoff_drops_a_real_column(self, backend, estimator, slope, scale):
        b = np.array([1, -1, 1, -1], np.float32)
        X = np.c_[scale * np.array([1, 1, -1, -1]), b].astype(np.float32)
        assert_allclose(clone(estimator).fit(backend.put(X), b).coef_, [0, slope], atol=1e-12)

    @pytest.mark.parametrize("scales", [(1e8, 1e5, 1), (1, 1e5, 1e8)])
    def test_unequal_scales_keep_the_factorisation(self, backend, scales):
        X, y = linear_problem(np.random.default_rng(0), 40, 3)
        X *= scales
        assert_allclose(gs.Ridge().fit(backend.put(X), y).coef_, exact_ridge(X, y, 1), rtol=1e-6)

        def error(model, *_):
            return np.abs(model.coef_ / exact_ridge(X[:30], y[:30], model.alpha) - 1).max()

        grid, cv = {"alpha": np.logspace(-4, 12, 17)}, [(np.arange(30), np.arange(30, 40))]
        assert (
            gs.GridSearchCV(gs.Ridge(), grid, cv=cv, scoring=error)
            .fit(backend.put(X), y)
            .best_score_
            < 1e-6
        )

    def test_a_perfect_fit_does_not_score_nan(self, backend):
        X = np.random.default_rng(0).normal(size=(50, 4))
        scoring = "neg_root_mean_squared_error"
        assert_allclose(
            gs.cross_val_score(gs.Ridge(1e-12), backend.put(X), X @ [1, 2, 3, 4], scoring=scoring),
            0,
            atol=1e-11,
        )

    @pytest.mark.parametrize("estimator", [gs.LinearRegression(), gs.Ridge(0)])
    def test_a_column_is_constant_in_one_fold(self, backend, estimator):
        X = np.c_[np.arange(6), [0.1] * 5 + [7]]
        assert_allclose(
            last_row_held_out(estimator, backend.put(X), 2 * X[:, 0]).coef_, [2, 0], atol=1e-12
        )

    def test_a_singular_solve_is_noticed(self, backend):
        x = np.arange(6.0)
        assert_allclose(gs.LinearRegression().fit(backend.put(np.c_[x, x]), 2 * x).coef_, [1, 1])

    @pytest.mark.parametrize("alpha", [0, 1e-12])
    def test_leave_one_out_at_leverage_one(self, backend, alpha):
        X = backend.put([[0, 0], [1, 0], [2, 0], [3, 1]])
        predictions = gs.cross_val_predict(gs.Ridge(alpha), X, [0, 1, 2, 9], cv=LeaveOneOut())
        assert_allclose(backend.get(predictions), [0, 1, 2, 3], atol=1e-9)


class TestTrees:
    def assert_learns(self, backend, model, X, y):
        assert model.fit(backend.put(X), y).score(backend.put(X), y) == 1

    @pytest.mark.large
    @pytest.mark.parametrize("max_bins", ["auto", 255])
    def test_bins_reach_a_tail(self, backend, max_bins):
        X = column(np.r_[np.zeros(99_700), 1:301])
        tree = gs.DecisionTreeClassifier(max_depth=1, max_bins=max_bins).fit(
            backend.put(X), X[:, 0] > 150
        )
        assert abs(tree.tree_.threshold[0] - 150) <= 2

    @pytest.mark.parametrize(
        "x", [1.7e9 + np.arange(8), 1e-9 * np.arange(8), 1_700_000_000 + np.arange(8)]
    )
    def test_close_values_are_not_merged(self, backend, x):
        self.assert_learns(backend, gs.DecisionTreeClassifier(), x[:, None], np.arange(8) >= 4)

    @pytest.mark.parametrize(("offset", "scale"), [(0, 1e-9), (1e9, 1), (0, 1e-100), (0, 1e100)])
    def test_the_targets_scale_does_not_stop_a_split(self, backend, offset, scale):
        y = offset + scale * np.array([0, 0, 1, 1])
        self.assert_learns(backend, gs.DecisionTreeRegressor(), column(range(4)), y)

    def test_a_threshold_lies_in_the_middle_of_a_gap(self, backend):
        X = np.array([(0, 0), (0, 100), *((1, x) for x in range(1, 100))], float)
        tree = gs.DecisionTreeRegressor().fit(backend.put(X), [0, 1] + [10] * 99)
        assert_array_equal(
            backend.predict(tree, [[0, 20], [0, 50], [0, 51], [0, 80]]), [0, 0, 1, 1]
        )

    def test_sampled_features_that_cannot_split_are_passed_over(self, backend):
        forest = gs.RandomForestClassifier(3, max_features=1, bootstrap=False, random_state=0)
        X = np.zeros((8, 100))
        X[:, 37] = np.arange(8)
        self.assert_learns(backend, forest, X, np.arange(8) // 4)
        self.assert_learns(
            backend, forest, np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]
        )

    def test_depth_has_no_cap(self, backend):
        self.assert_learns(
            backend, gs.DecisionTreeClassifier(), column(range(80)), np.arange(80) % 2
        )

    @pytest.mark.filterwarnings("ignore:The number of unique classes")
    def test_hundreds_of_classes_fit(self, backend):
        X, y = column(range(600)), np.arange(600) // 2
        tree = gs.DecisionTreeClassifier(criterion="entropy", max_depth=1, max_bins=200).fit(
            backend.put(X), y
        )
        assert abs(tree.tree_.threshold[0] - 299.5) <= 2
        assert_allclose(
            backend.predict(tree, X[:1], "predict_proba")[0, [0, 140, 160]],
            [1 / 150, 1 / 150, 0],
            rtol=0.02,
        )

    @pytest.mark.large
    @pytest.mark.filterwarnings("ignore:The number of unique classes")
    def test_hundreds_of_classes_fit_to_full_depth(self, backend):
        self.assert_learns(
            backend, gs.DecisionTreeClassifier(), column(range(600)), np.arange(600) // 2
        )


class TestInputsAndDevices:
    @pytest.mark.parametrize("estimator", [gs.Ridge(), gs.RandomForestRegressor(2, random_state=0)])
    @pytest.mark.parametrize(
        "view", ["fortran", "first rows", "reversed", "every other column", "read-only"]
    )
    def test_a_view_is_read_as_its_copy(self, backend, estimator, view):
        X, y = linear_problem(np.random.default_rng(0), 20, 4)
        X.flags.writeable = view != "read-only"
        whole = backend.put(np.ascontiguousarray(X.T)).T if view == "fortran" else backend.put(X)
        index = {
            "first rows": np.s_[:5, :],
            "reversed": np.s_[::-1, :],
            "every other column": np.s_[:, ::2],
        }
        index = index.get(view, np.s_[:, :])
        part, copy, y = whole[index], X[index].copy(), y[index[0]]
        expected = clone(estimator).fit(copy, y).predict(copy)
        assert_allclose(
            backend.get(clone(estimator).fit(part, y).predict(part)), expected, rtol=1e-12
        )
        assert_allclose(
            gs.cross_val_score(estimator, part, y, cv=2),
            gs.cross_val_score(estimator, copy, y, cv=2),
        )
        assert_array_equal(backend.get(part), copy)

    @pytest.mark.parametrize(
        "estimator",
        [gs.Ridge(), gs.RandomForestRegressor(2), gs.GridSearchCV(gs.Ridge(), {}, cv=2)],
    )
    def test_reordered_columns_are_an_error(self, estimator):
        frame = pd.DataFrame({"a": [1, 2, 3, 5], "b": [4, 1, 0, 2]})
        with pytest.raises(ValueError, match="same order"):
            clone(estimator).fit(frame, [1, 2, 3, 4]).predict(frame[["b", "a"]])

    def test_a_nonsense_argument_is_named(self, backend):
        X, y = backend.put(column(range(10))), np.arange(10) % 2
        with pytest.raises(ValueError, match="continuous"):
            gs.RandomForestClassifier().fit(X, y + 0.5)
        with pytest.raises(ValueError, match=r"'min_samples_split' parameter .* Got 4\.0"):
            gs.RandomForestClassifier(min_samples_split=4.0).fit(X, y)
        with pytest.raises(ValueError, match=r"'max_dept' .* Did you mean 'max_depth'"):
            gs.GridSearchCV(gs.RandomForestClassifier(), {"max_dept": [1]}).fit(X, y)

    @pytest.mark.large
    def test_the_order_of_sums_does_not_defeat_the_seed(self, backend):
        rng = np.random.default_rng(0)
        X, y = linear_problem(rng, 200_000, 2)
        X, weights = backend.put(np.c_[X, X]), rng.random(200_000)
        forest = gs.RandomForestRegressor(2, max_depth=8, bootstrap=False, random_state=0)
        first, *others = (
            clone(forest).set_params(n_jobs=n).fit(X, y, weights) for n in range(1, 6)
        )
        for other in others:
            assert_same_trees(first, other)

    def test_a_gpu_model_loads_without_cupy(self, gpu_backend, tmp_path):
        X, y = linear_problem(np.random.default_rng(0), 24, 2)
        y = np.digitize(y, np.quantile(y, [0.33, 0.66]))
        searched = gs.GridSearchCV(
            gs.RandomForestClassifier(2), {"max_depth": [1, 2]}, cv=2, device="cuda"
        )
        models = [searched, gs.RandomForestRegressor(2, device="cuda"), gs.Ridge(device="cuda")]
        expected = [gpu_backend.predict(model.fit(gpu_backend.put(X), y), X) for model in models]
        assert len(models[1].estimators_) == 2
        (tmp_path / "models").write_bytes(pickle.dumps((models, X, expected)))
        script = (
            "import pickle, sys, numpy\n"
            "sys.modules['cupy'] = sys.modules['array_api_strict'] = None\n"
            "models, X, expected = pickle.load(open(sys.argv[1], 'rb'))\n"
            "numpy.testing.assert_allclose([m.predict(X) for m in models], expected, atol=1e-12)"
        )
        subprocess.run([sys.executable, "-c", script, tmp_path / "models"], check=True)
