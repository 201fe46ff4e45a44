"""The five promises, as seeded property tests."""

import gc
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone, is_classifier
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import KFold, ParameterGrid, ShuffleSplit
from sklearn.pipeline import make_pipeline

import gpuselect as gs
from tests.looping import awkward_splits, loop_scores
from tests.samples import (
    assert_same_trees,
    fit_rows,
    linear_problem,
    pick,
    seeds,
    split_scores,
    tree_problem,
)


def tree_grid(estimator):
    grid = {
        "max_depth": [2, None],
        "min_samples_split": [2, 0.2],
        "min_impurity_decrease": [0, 0.02],
    }
    return grid | ({"n_estimators": [1, 3]} if "n_estimators" in estimator.get_params() else {})


class TestABatchEqualsTheLoop:
    @pytest.mark.parametrize("seed", seeds(24, 4))
    def test_tree_scores(self, backend, seed):
        rng = np.random.default_rng([1, seed])
        estimator, X, y, weights = tree_problem(rng, 45)
        splits, grid = awkward_splits(rng, 45), tree_grid(estimator)
        scoring = "accuracy" if is_classifier(estimator) else "neg_mean_absolute_error"
        search = gs.GridSearchCV(estimator, grid, cv=splits, scoring=scoring)
        search.fit(backend.put(X), y, sample_weight=weights)
        expected = loop_scores(estimator, ParameterGrid(grid), X, y, weights, splits, scoring)
        assert_allclose(split_scores(search), expected, rtol=1e-13)
        assert search.plan_.n_fits == len(splits)
        best = clone(estimator).set_params(**search.best_params_).fit(X, y, weights)
        assert_same_trees(search.best_estimator_, best)

    @pytest.mark.parametrize("seed", seeds(12, 2))
    def test_a_custom_scorer_sees_the_loops_trees(self, backend, seed):
        rng = np.random.default_rng([2, seed])
        estimator, X, y, _ = tree_problem(rng, 45)
        grid, splits = list(ParameterGrid(tree_grid(estimator))), awkward_splits(rng, 45)[1:2]
        settings = [{k: [v] for k, v in grid[i].items()} for i in rng.permutation(len(grid))[:5]]
        seen = []

        def scorer(model, X_test, y_test):
            assert_same_trees(model, fit_rows(clone(model), X, y, None, splits[0][0]))
            seen.append(model)
            return model.score(X_test, y_test)

        search = gs.GridSearchCV(
            estimator, settings, cv=splits, scoring=scorer, error_score="raise", refit=False
        )
        assert search.fit(backend.put(X), y).plan_.n_fits == 1
        assert len(seen) == 5

    @pytest.mark.parametrize("seed", range(16))
    def test_ridge_scores(self, backend, seed):
        rng = np.random.default_rng([3, seed])
        X, y = linear_problem(rng, 40, pick(rng, 3, 27, 60), pick(rng, None, 2))
        X *= pick(rng, 1, np.geomspace(0.01, 1e3, X.shape[1]))
        weights, splits = pick(rng, None, rng.lognormal(size=40)), awkward_splits(rng, 40)
        grid = {"alpha": np.logspace(-2, 3, pick(rng, 2, 10)), "fit_intercept": [True, False]}
        scoring = pick(rng, "r2", "neg_root_mean_squared_error", "neg_mean_absolute_error")
        search = gs.GridSearchCV(gs.Ridge(), grid, cv=splits, scoring=scoring)
        search.fit(backend.put(X), y, sample_weight=weights)
        for ridge in (gs.Ridge(), linear_model.Ridge(solver="svd")):
            expected = loop_scores(ridge, ParameterGrid(grid), X, y, weights, splits, scoring)
            assert_allclose(split_scores(search), expected, rtol=1e-6)
        best = gs.Ridge(**search.best_params_).fit(X, y, weights)
        assert_allclose(search.best_estimator_.coef_, best.coef_, rtol=1e-6, atol=1e-9)

    def test_without_a_seed_the_whole_search_has_one(self):
        _, X, y, _ = tree_problem(np.random.default_rng(0), 60)
        grid = [{"min_samples_leaf": [2]}, {"min_samples_leaf": [np.int64(2)]}]
        search = gs.GridSearchCV(gs.RandomForestRegressor(3), grid).fit(X, y + np.arange(60))
        assert_array_equal(*split_scores(search))


class TestNothingLeaks:
    @pytest.mark.parametrize("seed", seeds(12, 3))
    def test_held_out_rows_do_not_shape_trees(self, backend, seed):
        rng = np.random.default_rng([4, seed])
        estimator, X, y, weights = tree_problem(rng, 45)
        splits, weights = (
            awkward_splits(rng, 45)[::-1][:2],
            np.ones(45) if weights is None else weights,
        )

        def first_model():
            results = gs.cross_validate(
                estimator,
                backend.put(X),
                y,
                cv=splits,
                params={"sample_weight": weights},
                return_estimator=True,
            )
            return results["estimator"][0]

        before, test = first_model(), splits[0][1]
        X[test], weights[test] = X[test] * 1000, weights[test] * 1000
        y[test] = 999 if is_classifier(estimator) else y[test] * 1000
        after = first_model()
        assert_same_trees(before, after)
        assert_array_equal(getattr(before, "classes_", []), getattr(after, "classes_", []))

    @pytest.mark.parametrize("seed", range(6))
    def test_held_out_rows_do_not_shape_ridge(self, backend, seed):
        rng = np.random.default_rng([5, seed])
        X, y = linear_problem(rng, 40, pick(rng, 4, 50))
        splits = list(KFold(4, shuffle=True, random_state=seed).split(X))

        def first_model():
            return gs.cross_validate(
                gs.Ridge(), backend.put(X), y, cv=splits, return_estimator=True
            )["estimator"][0]

        before, test = first_model(), splits[0][1]
        X[test], y[test] = X[test] * 1000, y[test] * 1000
        after = first_model()
        assert_array_equal(before.coef_, after.coef_)
        assert before.intercept_ == after.intercept_


class TestOneSeedOneAnswer:
    @pytest.mark.parametrize("seed", seeds(60, 20))
    def test_on_a_gpu(self, gpu_backend, seed):
        rng = np.random.default_rng([6, seed])
        estimator, X, y, weights = tree_problem(rng, 70 if seed < 20 else 3000, pick(rng, 2, 6))
        on_cpu = clone(estimator).set_params(device="cpu").fit(X, y, weights)
        on_gpu = estimator.fit(gpu_backend.put(X), y, weights)
        assert (on_cpu.device_, on_gpu.device_) == ("cpu", gpu_backend.device.name)
        assert_same_trees(on_cpu, on_gpu)
        method = "predict_proba" if is_classifier(estimator) else "predict"
        assert_array_equal(
            gpu_backend.predict(on_gpu, X[::-1] + 0.1, method),
            getattr(on_cpu, method)(X[::-1] + 0.1),
        )

    @pytest.mark.parametrize("n_classes", [2, 3])
    @pytest.mark.parametrize("max_bins", ["auto", 400, 1000])
    def test_on_a_gpu_with_more_values_than_cells(self, gpu_backend, max_bins, n_classes):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(700, 2))
        y = np.digitize(X.sum(axis=1) + rng.normal(size=700), [1, 2][: n_classes - 1])
        X[:30, 0] = np.nan
        tree = gs.DecisionTreeClassifier(max_depth=2, max_bins=max_bins, random_state=0)
        assert_same_trees(clone(tree).fit(gpu_backend.put(X), y), tree.fit(X, y))

    def test_on_a_gpu_with_mostly_constant_features(self, gpu_backend):
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(60, 16)) * (np.arange(16) % 5 == 0), rng.integers(2, size=60)
        forest = gs.RandomForestClassifier(6, max_features=3, max_depth=2, random_state=0)
        assert_same_trees(clone(forest).fit(gpu_backend.put(X), y), forest.fit(X, y))

    @pytest.mark.large
    @pytest.mark.parametrize("seed", range(6))
    def test_with_any_threads_and_memory(self, backend, seed, monkeypatch):
        estimator, X, y, weights = tree_problem(np.random.default_rng([7, seed]), 4000, 8)
        grid = tree_grid(estimator) | {"max_features": [1, 4]}

        def search(n_jobs):
            return gs.GridSearchCV(estimator, grid, cv=3, n_jobs=n_jobs).fit(
                backend.put(X), y, sample_weight=weights
            )

        reference, searches = search(1), [search(5)]
        monkeypatch.setenv("GPUSELECT_MEMORY", "6MB")
        for other in [*searches, search(2)]:
            assert_allclose(split_scores(other), split_scores(reference), rtol=1e-14)
            assert_same_trees(other.best_estimator_, reference.best_estimator_)


class TestItFitsInMemory:
    @pytest.mark.parametrize("seed", range(2))
    @pytest.mark.parametrize("family", ["forest", "ridge"])
    def test_a_search_stays_under_its_cap(self, family, seed, monkeypatch):
        X, y = linear_problem(np.random.default_rng([8, seed]), 3000, 60)
        cv = ShuffleSplit(12 + 10 * seed, test_size=0.5, random_state=seed)
        if family == "forest":
            estimator = gs.RandomForestRegressor(12, max_features=2, random_state=0)
            grid = {"max_depth": list(range(1, 30))}
        else:
            estimator, grid = gs.Ridge(), {"alpha": np.logspace(-3, 3, 500)}
        search = gs.GridSearchCV(estimator, grid, cv=cv, scoring="neg_mean_absolute_error")

        def scores_and_peak():
            tracemalloc.start()
            try:
                return split_scores(search.fit(X, y)), tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

        search.fit(X, y)  # compiles
        expected, uncapped = scores_and_peak()
        monkeypatch.setenv("GPUSELECT_MEMORY", "8MB")
        scores, capped = scores_and_peak()
        assert capped < 8 * 2**20 < uncapped
        assert_allclose(scores, expected, rtol=1e-10)

    @pytest.mark.parametrize(
        "estimator", [gs.Ridge(), gs.DecisionTreeRegressor(), linear_model.Ridge()]
    )
    def test_splits_are_taken_lazily_and_dropped(self, estimator, monkeypatch):
        monkeypatch.setenv("GPUSELECT_MEMORY", "2MB")
        X, y = linear_problem(np.random.default_rng(0), 1000, 2)
        trains, n_alive = [], []

        def splits():
            for train, test in KFold(100).split(X):
                trains.append(weakref.ref(train))
                if len(trains) % 10 == 0:
                    gc.collect()
                    n_alive.append(sum(ref() is not None for ref in trains))
                yield train, test

        if isinstance(estimator, gs.Ridge):
            X = np.tile(X, 10)  # so that few splits' moments fit
        assert len(gs.cross_val_score(estimator, X, y, cv=splits(), n_jobs=1)) == 100
        assert max(n_alive) < 30

    @pytest.mark.parametrize(
        ("estimator", "shape", "cause"),
        [
            (gs.Ridge(), (1000, 900), "900 features"),
            (gs.Ridge(), (900, 1000), "720 rows of 1,000 features"),
            (gs.RandomForestRegressor(10**9), (50, 2), "1,000,000,000 trees"),
            (gs.RandomForestRegressor(50_000), (1000, 2), "50,000 trees like the first"),
            (gs.DecisionTreeRegressor(), (100_000, 2), "80,000 rows"),
        ],
    )
    def test_a_job_that_cannot_fit_is_refused(self, estimator, shape, cause, monkeypatch):
        monkeypatch.setenv("GPUSELECT_MEMORY", "20MB")
        with pytest.raises(MemoryError, match=f"{cause}.* needs about .* 20.0 MB is available"):
            gs.cross_val_score(estimator, *linear_problem(np.random.default_rng(0), *shape))


class TestNoSilentFallback:
    X, y = linear_problem(np.random.default_rng(0), 20, 2)

    @pytest.mark.parametrize("device", ["cuda", "cuda:0"])
    @pytest.mark.parametrize(
        "job",
        [
            lambda X, y, device: gs.Ridge(device=device).fit(X, y),
            lambda X, y, device: gs.Lasso(device=device).fit(X, y),
            lambda X, y, device: gs.ElasticNetCV(device=device).fit(X, y),
            lambda X, y, device: gs.RidgeCV(device=device).fit(X, y),
            lambda X, y, device: gs.RidgeClassifier(device=device).fit(X, y > y.mean()),
            lambda X, y, device: gs.LogisticRegression(device=device).fit(X, y > y.mean()),
            lambda X, y, device: gs.LogisticRegressionCV(device=device).fit(X, y > y.mean()),
            lambda X, y, device: gs.learning_curve(gs.Ridge(), X, y, device=device),
            lambda X, y, device: gs.RandomForestRegressor(device=device).fit(X, y),
            lambda X, y, device: gs.GridSearchCV(gs.Ridge(), {}, device=device).fit(X, y),
            lambda X, y, device: gs.GridSearchCV(gs.Ridge(device=device), {}).fit(X, y),
            lambda X, y, device: gs.cross_val_score(linear_model.Ridge(), X, y, device=device),
            lambda X, y, device: gs.cross_val_score(make_pipeline(gs.Ridge(device=device)), X, y),
            lambda X, y, device: gs.cross_val_predict(gs.Ridge(), X, y, device=device),
        ],
    )
    def test_a_missing_gpu_is_an_error_that_says_why(self, job, device, monkeypatch):
        monkeypatch.setitem(sys.modules, "cupy", None)
        with pytest.raises(gs.DeviceError, match=r'CuPy.* `pip install "\.\[cuda12\]"`'):
            job(self.X, self.y, device)

    @pytest.mark.parametrize(
        ("estimator", "name", "value"),
        [
            (gs.Ridge(), "positive", True),
            (gs.LinearRegression(), "positive", True),
            (gs.RidgeClassifier(), "positive", True),
            (gs.Lasso(), "warm_start", True),
            (gs.ElasticNet(), "warm_start", True),
            (gs.LogisticRegression(), "warm_start", True),
            (gs.DecisionTreeRegressor(), "criterion", "absolute_error"),
            (gs.HistGradientBoostingRegressor(), "interaction_cst", "pairwise"),
        ],
    )
    def test_what_is_not_implemented_is_refused_by_name(self, estimator, name, value):
        grid = {name: [estimator.get_params()[name], value]}
        for job in (clone(estimator).set_params(**{name: value}), gs.GridSearchCV(estimator, grid)):
            with pytest.raises(gs.NotSupportedError, match=name):
                job.fit(self.X, self.y)

    @pytest.mark.parametrize("seed", range(3))
    def test_the_plan_says_what_was_shared_and_where(self, backend, seed):
        rng = np.random.default_rng([9, seed])
        leaves, n_splits = list(range(1, rng.integers(2, 4))), int(rng.integers(2, 4))
        grid = {"n_estimators": [1, 2], "min_samples_leaf": leaves}
        search = gs.GridSearchCV(
            gs.RandomForestRegressor(), grid, cv=n_splits, scoring="neg_max_error"
        )
        plan = search.fit(backend.put(self.X), self.y).plan_
        assert (plan.batched, plan.device) == (True, backend.device.name)
        assert (plan.n_candidates, plan.n_fits) == (2 * len(leaves), n_splits * len(leaves))
        assert "shared: n_estimators" in str(plan)
        assert "max_depth" not in str(plan)
        assert "looped: the scorer neg_max_error" in str(plan)

    def test_the_plan_says_what_was_looped_and_where(self, gpu_backend):
        bagging, name = BaggingRegressor(gs.Ridge(), 2), gpu_backend.device.name
        plan = (
            gs.GridSearchCV(bagging, {"estimator__alpha": [1, 2]}, device=name)
            .fit(self.X, self.y)
            .plan_
        )
        assert (plan.batched, plan.device, plan.n_fits, plan.shared) == (False, name, 10, ())
        assert "BaggingRegressor is not one of gpuselect's batched learners" in str(plan)
