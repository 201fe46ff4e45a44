"""Searches over pipelines give scikit-learn's results, from one preparation of each fold."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, linear_model, model_selection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder

import gpuselect as gs
from tests.samples import class_problem, linear_problem, split_scores

X, Y = linear_problem(np.random.default_rng(0), 60, 4)


def houses(n_rows=90):
    """Rare streets make the folds differ in width."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.lognormal(5, 0.4, n_rows),
            "age": rng.integers(80, size=n_rows).astype(float),
            "street": [f"s{i}" for i in np.minimum(rng.zipf(1.3, n_rows), 500)],
        },
        index=rng.permutation(n_rows),
    )
    price = frame["area"] * np.exp(rng.normal(7, 0.1, n_rows) + (frame["street"] == "s1"))
    frame.loc[::7, "age"] = np.nan
    return frame, price


def preparation(unknown="ignore"):
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["area", "age"]),
        (OneHotEncoder(handle_unknown=unknown), ["street"]),
    )


def logged(regressor):
    return TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)


def assert_as_scikit_learn(estimator, grid, X, y, params=None, device="auto", **options):
    options = {"cv": KFold(3), "return_train_score": True} | options
    ours = gs.GridSearchCV(estimator, grid, device=device, **options).fit(X, y, **params or {})
    theirs = model_selection.GridSearchCV(estimator, grid, **options).fit(X, y, **params or {})
    for part in ("test", "train"):
        assert_allclose(split_scores(ours, part), split_scores(theirs, part), rtol=1e-6)
    assert ours.best_index_ == theirs.best_index_
    assert ours.plan_.batched
    return ours


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (make_pipeline(preparation(), gs.Ridge()), "ridge__alpha"),
        (logged(make_pipeline(preparation(), gs.Ridge())), "regressor__ridge__alpha"),
        (
            make_pipeline(preparation(), logged(gs.Ridge())),
            "transformedtargetregressor__regressor__alpha",
        ),
    ],
)
@pytest.mark.parametrize("scoring", [None, "neg_median_absolute_error"])
def test_columns_and_targets(backend, estimator, name, scoring):
    frame, price = houses()
    grid, device = {name: [0.1, 1, 30]}, backend.device.name
    search = assert_as_scikit_learn(estimator, grid, frame, price, device=device, scoring=scoring)
    assert (search.plan_.n_fits, search.plan_.device) == (3, device)
    assert bool(search.plan_.looped) == bool(scoring)
    assert search.score(frame, price) > search.best_score_


def test_trees_behind_a_sparse_encoder():
    frame, price = houses()
    pipeline = Pipeline(
        [("prepare", preparation()), ("forest", gs.RandomForestClassifier(random_state=0))]
    )
    grid = {"forest__n_estimators": [2, 5], "forest__max_depth": [2, None]}
    labels = np.where(price > price.median(), "dear", "cheap")
    assert (
        assert_as_scikit_learn(pipeline, grid, frame, labels, scoring="roc_auc").plan_.n_fits == 3
    )


def test_a_grid_that_swaps_steps():
    pipeline = Pipeline([("scale", "passthrough"), ("reduce", None), ("model", gs.Ridge())])
    grid = [
        {
            "scale": [StandardScaler(), MinMaxScaler(), "passthrough"],
            "model__alpha": [1, 9],
        },
        {
            "reduce": [PCA()],
            "reduce__n_components": [1, 3],
            "model": [gs.Lasso(tol=1e-12)],
            "model__alpha": [0.1, 1],
        },
        {"model": [gs.DecisionTreeRegressor(random_state=0)], "model__max_depth": [1, 2]},
        {"model": [make_pipeline(MinMaxScaler(), gs.Ridge())], "model__ridge__alpha": [1, 9]},
        {"model": [linear_model.HuberRegressor()]},
    ]
    search = assert_as_scikit_learn(pipeline, grid, X, Y, refit=False)
    assert search.plan_.n_fits == 3 * (3 + 2 + 1 + 1 + 1)
    assert "1 candidates whose last step is not" in str(search.plan_)


def test_a_misspelt_parameter_of_a_swapped_step_is_refused():
    grid = {"ridge": [gs.DecisionTreeRegressor()], "ridge__alpha": [1]}
    with pytest.raises(ValueError, match="Invalid parameter 'ridge__alpha'"):
        gs.GridSearchCV(make_pipeline(gs.Ridge()), grid).fit(X, Y)


def test_an_encoder_that_treats_training_rows_differently():
    frame, price = houses()
    pipeline = make_pipeline(TargetEncoder(target_type="continuous", cv=KFold(3)), gs.Ridge())
    assert_as_scikit_learn(pipeline, {"ridge__alpha": [1, 1e12]}, frame[["street"]], price)


def test_several_targets_and_weights():
    _, y = linear_problem(np.random.default_rng(0), 60, 4, 2)
    estimator = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), gs.Ridge()), transformer=MinMaxScaler()
    )
    params = {"ridge__sample_weight": np.arange(60) % 3}
    assert_as_scikit_learn(estimator, {"regressor__ridge__alpha": [1, 50]}, X, y, params)


def test_a_class_that_a_fold_lacks():
    X, y = class_problem(np.random.default_rng(0), 60, 3, 4)
    y[20:][y[20:] == y.min()] = y.max()
    pipeline = make_pipeline(StandardScaler(), gs.LogisticRegression(tol=1e-9))
    assert_as_scikit_learn(pipeline, {"logisticregression__C": [0.01, 1]}, X, y)


class Spy(TransformerMixin, BaseEstimator):
    fitted_on: ClassVar[list] = []

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, X, y):
        self.fitted_on.append((self.setting, y.tolist()))
        return self

    def transform(self, X):
        return X


def test_each_fold_is_prepared_once_for_each_setting_from_its_training_rows():
    Spy.fitted_on.clear()
    grid = {"spy__setting": [1, 2], "lasso__alpha": [0.1, 0.2, 0.3]}
    gs.GridSearchCV(make_pipeline(Spy(), gs.Lasso()), grid, refit=False).fit(X, Y)
    expected = [(i, Y[train].tolist()) for train, _ in KFold().split(X) for i in (1, 2)]
    assert Spy.fitted_on == expected


def test_unseeded_forests_share_one_seed():
    pipeline = make_pipeline(Spy(), gs.RandomForestRegressor(2))
    assert_array_equal(*split_scores(gs.GridSearchCV(pipeline, {"spy__setting": [1, 2]}).fit(X, Y)))


def test_returned_estimators_predict_from_raw_rows():
    frame, price = houses()
    job = logged(make_pipeline(preparation(), gs.Ridge())), frame, price
    ours = gs.cross_validate(*job, return_estimator=True)["estimator"]
    theirs = model_selection.cross_validate(*job, return_estimator=True)["estimator"]
    for one, other in zip(ours, theirs, strict=True):
        assert_allclose(one.predict(frame), other.predict(frame))
        assert_allclose(
            one.fit(frame, price).predict(frame), other.fit(frame, price).predict(frame)
        )


def test_a_step_that_fails_costs_only_its_candidates():
    grid = {"pca__n_components": [2, 99], "ridge__alpha": [1, -1]}
    with (
        pytest.warns(UserWarning, match="non-finite"),
        pytest.warns(FitFailedWarning, match="15 fits failed"),
    ):
        search = gs.GridSearchCV(make_pipeline(PCA(), gs.Ridge()), grid).fit(X, Y)
    assert_array_equal(np.isnan(search.cv_results_["mean_test_score"]), [0, 1, 1, 1])


def test_a_test_row_that_cannot_be_prepared_is_a_scoring_error():
    with pytest.raises(ValueError, match="unknown categories"):
        gs.cross_val_score(
            make_pipeline(preparation("error"), gs.Ridge()), *houses(), error_score="raise"
        )


def test_routed_metadata_is_looped():
    weights = np.arange(60) % 3
    with config_context(enable_metadata_routing=True):
        job = make_pipeline(MinMaxScaler(), gs.Ridge().set_fit_request(sample_weight=True)), X, Y
        scorer = get_scorer("r2").set_score_request(sample_weight=False)
        options = {"scoring": scorer, "params": {"sample_weight": weights}}
        expected = model_selection.cross_val_score(*job, **options)
        assert_allclose(gs.cross_val_score(*job, **options), expected)


def test_data_on_a_gpu_is_fitted_there(gpu_backend):
    search = gs.GridSearchCV(make_pipeline(StandardScaler(), gs.Ridge()), {"ridge__alpha": [1, 2]})
    assert search.fit(gpu_backend.put(X), Y).plan_.device == gpu_backend.device.name
