"""Fitted trees can be read and drawn, and the real Treelite and SHAP agree with them."""

import xml.etree.ElementTree as xml

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpuselect as gs
from tests.samples import binned_problem

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

MODELS = [
    ("DecisionTree", 3, {"max_depth": 4}),
    ("RandomForest", 0, {"n_estimators": 3}),
    ("RandomForest", 2, {"n_estimators": 3}),
    ("ExtraTrees", 3, {"n_estimators": 3}),
    ("Bagging", 0, {"max_features": 3}),
    ("AdaBoost", 2, {}),
    ("AdaBoost", 3, {}),
    ("HistGradientBoosting", 0, {"max_iter": 5}),
    ("HistGradientBoosting", 0, {"max_iter": 5, "loss": "poisson"}),
    ("HistGradientBoosting", 2, {"max_iter": 5}),
    ("HistGradientBoosting", 3, {"max_iter": 5}),
]


@pytest.fixture(params=[False, True], ids=["numbers", "categories"])
def has_categories(request):
    return request.param


@pytest.fixture(params=MODELS, ids=str)
def fitted(request, has_categories):
    """A model, and rows with missing values and new categories."""
    (kind, n_classes, params), rng = request.param, np.random.default_rng(0)
    X, y = binned_problem(rng, 300, n_classes)
    X[rng.random(X.shape) < 0.1] = np.nan
    if has_categories:
        X = pd.DataFrame(X, columns=list("abcde")).astype({"c": "category"})
        X["b"] = pd.Categorical(X["b"], ordered=True)
    model = getattr(gs, kind + ("Classifier" if n_classes else "Regressor"))(
        random_state=0, **params
    )
    return model.fit(X[:60], np.abs(y[:60])), X


def test_treelite_predicts_the_same(fitted):
    import treelite

    model, X = fitted
    exported = treelite.Model.deserialize_bytes(model.to_treelite().serialize_bytes())
    predicted = treelite.gtil.predict(exported, model.export_input(X)).reshape(len(X), -1)
    expected = getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)
    assert_allclose(predicted, expected[:, -predicted.shape[1] :], atol=1e-12)


def test_shap_values_add_up_to_the_raw_output(fitted):
    import shap

    model, X = fitted
    explainer = shap.TreeExplainer(model.to_shap())
    values = explainer.shap_values(model.export_input(X))
    name = next(n for n in ("decision_function", "predict_proba", "predict") if hasattr(model, n))
    expected = getattr(model, name)(X)
    expected = np.log(expected) if getattr(model, "loss", "") == "poisson" else expected
    assert_allclose(values.sum(axis=1) + explainer.expected_value, expected, atol=1e-9)


def test_categories_are_refused_to_a_shap_that_would_misread_them(monkeypatch):
    monkeypatch.setattr("shap.__version__", "0.54.1")
    X, y = [[0], [1], [2]], [0, 5, 0]
    assert len(gs.DecisionTreeRegressor().fit(X, y).to_shap()["trees"]) == 1
    with pytest.raises(gs.NotSupportedError, match=r"from version 0\.55"):
        gs.DecisionTreeRegressor(categorical_features=[0]).fit(X, y).to_shap()


def test_treelite_takes_several_targets_and_plain_codes():
    import treelite

    X, y = binned_problem(np.random.default_rng(0), 100)
    forest = gs.RandomForestRegressor(3, categorical_features=[2]).fit(X[:20], np.c_[y, -y][:20])
    assert_allclose(treelite.gtil.predict(forest.to_treelite(), X)[:, :, 0], forest.predict(X))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (gs.AdaBoostRegressor(), "median"),
        (gs.BaggingRegressor(gs.Ridge()), "trees"),
        (gs.DecisionTreeRegressor(categorical_features=[0]), "whole numbers"),
    ],
)
def test_what_cannot_be_exported_is_refused(model, cause):
    model.fit([[-0.5], [1.5], [2.5]], [0, 1, 5])
    for export in (model.to_treelite, model.to_shap):
        with pytest.raises(gs.NotSupportedError, match=cause):
            export()


def test_a_member_is_written_with_its_ensembles_names():
    X = pd.DataFrame({"age": [1, 2, 8, 9, 9, 9], "town": list("aaaabb")})
    forest = gs.RandomForestClassifier(1, bootstrap=False, max_features=None)
    tree = forest.fit(X, ["no", "no", "yes", "yes", "maybe", "maybe"]).estimators_[0]
    lines = tree.to_text().splitlines()
    assert (len(lines), lines[0]) == (5, "maybe (33%), 6 rows")
    assert {"town in {b}: maybe (100%), 2 rows", "age <= 5: no (100%), 2 rows"} <= {
        line.lstrip("| ").replace(" or missing", "") for line in lines
    }
    assert tree.to_text(max_depth=0) == "maybe (33%), 6 rows ..."


def test_names_in_a_drawing_stay_text():
    name = '<b>"x" & y</b>>]; 9 [label=<'
    tree = gs.DecisionTreeRegressor().fit(pd.DataFrame({name: [0, 1]}), [0, 1])
    (label,) = [line[15:-3] for line in tree.to_dot().splitlines() if line.startswith("0 -> 1")]
    assert xml.fromstring(f"<label>{label}</label>").text == f"{name} <= 0.5"
