"""scikit-learn's own checks and tools accept the estimators."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble, linear_model, model_selection, tree
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpuselect as gs

ESTIMATORS = [
    gs.DecisionTreeClassifier(),
    gs.DecisionTreeRegressor(),
    gs.RandomForestClassifier(10),
    gs.RandomForestRegressor(10),
    gs.ExtraTreesClassifier(10),
    gs.ExtraTreesRegressor(10),
    gs.AdaBoostClassifier(n_estimators=10),
    gs.AdaBoostRegressor(n_estimators=10),
    gs.BaggingClassifier(),
    gs.BaggingRegressor(),
    # One check sets no seed, and mean scores need not rank rows as mean probabilities do.
    gs.BaggingClassifier(gs.LogisticRegression(), 3, random_state=0),
    gs.HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5),
    gs.HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=5),
    gs.Ridge(),
    gs.LinearRegression(),
    gs.RidgeClassifier(),
    gs.Lasso(),
    gs.ElasticNet(),
    gs.LogisticRegression(),
    gs.RidgeCV(),
    gs.LassoCV(alphas=5, cv=3),
    gs.ElasticNetCV(alphas=5, cv=3),
    gs.LogisticRegressionCV(alphas=3, cv=3),
]


def expected_failures(estimator):
    weight_checks = [f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")]
    if getattr(estimator, "bootstrap", False) or isinstance(estimator, gs.AdaBoostRegressor):
        reason = "Repeated and weighted rows draw different bootstrap samples, as in scikit-learn."
        return dict.fromkeys(weight_checks, reason)
    if type(estimator).__name__.startswith("HistGradientBoosting"):
        reason = "min_samples_leaf counts rows and not weights, as in scikit-learn."
        return dict.fromkeys(weight_checks, reason)
    if isinstance(estimator, gs.AdaBoostClassifier):
        reason = "Boosting raises the weight of the rows it gets wrong, however light they start."
        return {"check_class_weight_classifiers": reason}
    if isinstance(estimator, gs.Ridge | gs.RidgeClassifier):
        return {
            "check_non_transformer_estimators_n_iter": (
                "The solver is direct, so n_iter_ is None, as for scikit-learn's direct solvers."
            )
        }
    return {}


@pytest.mark.filterwarnings("default")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_parameters_and_defaults_are_scikit_learns(estimator):
    name = type(estimator).__name__
    theirs = next(getattr(m, name) for m in (tree, ensemble, linear_model) if hasattr(m, name))
    ours, theirs = (inspect.signature(kind).parameters for kind in (type(estimator), theirs))
    if name.startswith("Logistic") and "alpha" not in " ".join(theirs):
        assert theirs.keys() <= ours.keys()
        return  # scikit-learn 1.9, whose defaults are spelt another way
    extra = {"device", "max_bins", "categorical_features"}
    if "AdaBoost" in name:
        extra |= {
            "class_weight",
            "early_stopping",
            "validation_fraction",
            "n_iter_no_change",
            "tol",
        }
    assert ours.keys() - theirs.keys() <= extra | (
        {"penalty", "n_jobs"} if "Logistic" in name else set()
    )
    for parameter in theirs.values():
        if parameter.name == "categorical_features":
            continue  # every tree learner reads dtypes by default
        assert (ours[parameter.name].default, ours[parameter.name].kind) == (
            parameter.default,
            parameter.kind,
        )


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (gs.Ridge(), {"alpha": [1, 1000]}),
        (gs.RandomForestRegressor(10, random_state=0), {"max_depth": [1, 4]}),
    ],
)
def test_inside_scikit_learns_pipeline_and_search_on_workers(estimator, grid):
    X, y = load_diabetes(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), estimator)
    grid = {f"{pipeline.steps[-1][0]}__{name}": values for name, values in grid.items()}
    theirs = model_selection.GridSearchCV(pipeline, grid, n_jobs=2).fit(X, y)
    assert theirs.best_score_ > 0.35
    assert np.ptp(theirs.cv_results_["mean_test_score"]) > 0.02
    assert_allclose(gs.GridSearchCV(pipeline, grid).fit(X, y).predict(X), theirs.predict(X))
