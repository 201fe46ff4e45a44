"""Every kind of array goes in and comes back, and bad input is refused by its cause."""

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import gpuselect as gs
from tests.samples import linear_problem

X, Y = linear_problem(np.random.default_rng(0), 12, 2)
X = X.round(0)
LEARNERS = [gs.Ridge(), gs.RandomForestRegressor(2, random_state=0)]


def with_value(array, value):
    array = array.copy()
    array.flat[3] = value
    return array


@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
@pytest.mark.parametrize(
    ("convert", "result_type"),
    [
        (np.ndarray.tolist, np.ndarray),
        (lambda a: a.astype(object), np.ndarray),
        (lambda a: a.astype(">f8"), np.ndarray),
        (lambda a: pd.DataFrame(a).convert_dtypes().squeeze(), np.ndarray),
        (array_api_strict.asarray, type(array_api_strict.asarray(0))),  # through DLPack
    ],
)
def test_other_containers_give_numpys_result(estimator, convert, result_type):
    weights = np.arange(1.0, 13)
    predictions = clone(estimator).fit(convert(X), convert(Y), convert(weights)).predict(convert(X))
    assert isinstance(predictions, result_type)
    assert_allclose(np.from_dlpack(predictions), clone(estimator).fit(X, Y, weights).predict(X))
    assert_allclose(
        gs.cross_val_score(estimator, convert(X), convert(Y)), gs.cross_val_score(estimator, X, Y)
    )


@pytest.mark.parametrize(
    "labels", [[True, False], ["b", "a"], [2.0, -1.0], np.array([9, 3], np.uint8)]
)
@pytest.mark.parametrize(
    "container", [np.asarray, list, pd.Series, lambda y: pd.Series(y, dtype="category"), pd.array]
)
def test_labels_come_back_as_given(labels, container):
    y, x = np.tile(labels, 3), np.arange(6)[:, None]
    predictions = gs.DecisionTreeClassifier().fit(x, container(y)).predict(x)
    assert [(type(label), label) for label in predictions.tolist()] == [
        (type(label), label) for label in y.tolist()
    ]


@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
@pytest.mark.parametrize("job", ["fit", "search"])
@pytest.mark.parametrize(
    ("features", "y", "weights", "cause"),
    [
        (with_value(X, np.inf), Y, None, "X contains infinity"),
        (X, with_value(Y, np.inf), None, "y contains infinity"),
        (X, with_value(Y, np.nan), None, "y contains NaN"),
        (X, Y[:-1], None, "inconsistent numbers of samples"),
        (X, None, None, "requires y"),
        (X[:, 0], Y, None, "2D array"),
        (X[:, :0], Y, None, r"0 feature|shape \(12, 0\)"),
        (X + 1j, Y, None, "Complex"),
        (X, Y, np.ones(11), r"sample_weight has shape \(11,\)"),
        (X, Y, -np.ones(12), "Negative values.*sample_weight"),
        (X, Y, np.zeros(12), "non-zero"),
        (X, Y, with_value(np.ones(12), np.nan), "sample_weight contains NaN"),
    ],
)
def test_bad_data(backend, estimator, job, features, y, weights, cause):
    model = clone(estimator) if job == "fit" else gs.GridSearchCV(estimator, {}, cv=2)
    with pytest.raises(ValueError, match=cause):
        model.fit(backend.put(features), y, sample_weight=weights)


@pytest.mark.parametrize(
    ("estimator", "features", "y", "cause"),
    [
        (gs.Ridge(), with_value(X, np.nan), Y, "X contains NaN"),
        (gs.Ridge(), sparse.csr_array(X * np.nan), Y, "NaN"),
        (gs.Ridge(), pd.DataFrame({"town": ["Ely"] * 12}), Y, "Ely"),
        (gs.AdaBoostRegressor(), X, X, "Several outputs"),
        (gs.DecisionTreeRegressor(), X, Y * 1e200, "too large"),
        (gs.DecisionTreeRegressor(criterion="poisson"), X, -np.abs(Y), "not negative"),
        (gs.DecisionTreeClassifier(class_weight={1: -1}), X, np.arange(12) % 2, "not negative"),
        (gs.DecisionTreeClassifier(class_weight={7: 2}), X, np.arange(12) % 2, "class_weight"),
        (gs.RandomForestRegressor(bootstrap=False, oob_score=True), X, Y, "oob_score needs"),
        (gs.RandomForestRegressor(bootstrap=False, max_samples=3), X, Y, "max_samples cannot"),
        (gs.RandomForestRegressor(max_samples=10**12), X, Y, "the limit is 2,147,483,647"),
        (gs.RandomForestRegressor(max_bins=1), X, Y, "max_bins"),
        (gs.Ridge(device="gpu"), X, Y, '"cuda:N"'),
    ],
)
def test_bad_fits(estimator, features, y, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(features, y)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"param_grid": []}, "grid is empty"),
        ({"param_grid": {"alpha": []}}, "non-empty"),
        ({"param_grid": {"alpha__beta": [1]}}, "Invalid parameter 'alpha__beta'"),
        ({"cv": 13}, "n_splits=13 greater than the number of samples"),
        ({"cv": iter([])}, "no splits"),
        ({"cv": [([0, 1], [12])]}, "rows 12 to 12, but X has 12 rows"),
        ({"cv": [([], [1])]}, "training set of split 0 is empty"),
        ({"cv": [([0.5], [1])]}, "row numbers"),
        ({"scoring": "r3"}, "r3"),
        ({"scoring": ["r2", "neg_max_error"]}, "refit must be one of"),
        ({"scoring": lambda *_: "good"}, "must return a number"),
        ({"error_score": "ignore"}, "error_score"),
        ({"estimator": gs.Ridge(device="cuda"), "device": "cpu"}, "Leave one of them"),
    ],
)
def test_bad_searches(params, cause):
    with pytest.raises(ValueError, match=cause):
        gs.GridSearchCV(**{"estimator": gs.Ridge(), "param_grid": {}} | params).fit(X, Y)


def test_an_unknown_fit_parameter_is_named():
    with pytest.raises(TypeError, match="sample_weights"):
        gs.GridSearchCV(gs.Ridge(), {}).fit(X, Y, sample_weights=np.ones(12))


@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
def test_a_fit_that_fails_leaves_the_model_whole(estimator):
    model = clone(estimator).fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(np.c_[X, X], Y[:5])
    assert_allclose(model.predict(X), expected)
