"""The one-standard-error rule, curves, and the warning about convergence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, model_selection
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuselect as gs
from tests.samples import class_problem, linear_problem, split_scores

X, Y = linear_problem(np.random.default_rng(0), 120, 6)
Y = Y + np.random.default_rng(1).normal(0, 3, 120)
LABELS = np.median(Y) < Y
PENALTIES = np.logspace(3, -3, 40).tolist()


@pytest.mark.parametrize(
    ("estimator", "name", "simplest_first", "y"),
    [
        (gs.Ridge(), "alpha", PENALTIES, Y),
        (gs.Lasso(), "alpha", PENALTIES, Y),
        (make_pipeline(StandardScaler(), gs.ElasticNet()), "elasticnet__alpha", PENALTIES, Y),
        (gs.LogisticRegression(), "C", PENALTIES[::-1], LABELS),
        (gs.RidgeClassifier(), "alpha", PENALTIES, LABELS),
        (gs.RandomForestRegressor(20, random_state=0), "max_depth", [1, 2, 3, 4, 6, None], Y),
        (gs.RandomForestRegressor(random_state=0), "n_estimators", [1, 3, 10, 30, 100], Y),
        (gs.RandomForestRegressor(20, random_state=0), "min_samples_leaf", [0.4, 20, 0.1, 5, 1], Y),
    ],
)
def test_one_se_picks_the_simplest_of_the_nearly_best(estimator, name, simplest_first, y):
    shuffled = [
        simplest_first[i] for i in np.random.default_rng(0).permutation(len(simplest_first))
    ]
    search = gs.GridSearchCV(estimator, {name: shuffled}, refit="one_se").fit(X, y)
    scores = split_scores(search)
    means = scores.mean(axis=1)
    limit = means.max() - scores[means.argmax()].std(ddof=1) / np.sqrt(5)
    expected = next(value for value in simplest_first if means[shuffled.index(value)] >= limit)
    assert search.best_params_[name] == search.best_estimator_.get_params()[name] == expected
    assert search.best_score_ == pytest.approx(means[search.best_index_])
    assert search.best_score_ < means.max()


def test_one_se_prefers_a_linear_model_to_a_forest():
    models = [gs.RandomForestRegressor(20, random_state=0), gs.Ridge(800)]
    search = gs.GridSearchCV(Pipeline([("model", gs.Ridge())]), {"model": models}, refit="one_se")
    search.set_params(scoring=lambda model, X, y: y[0] + 1e-3 * hasattr(model[-1], "bootstrap"))
    assert search.fit(X, Y).best_index_ == 1


@pytest.mark.parametrize(
    ("estimator", "options", "cause"),
    [
        (linear_model.Ridge(), {}, "say what simpler means"),
        (gs.Ridge(), {"scoring": ["r2", "neg_max_error"]}, "single scorer"),
        (gs.Ridge(), {"cv": model_selection.ShuffleSplit(1)}, "two splits"),
    ],
)
def test_one_se_says_when_it_cannot_apply(estimator, options, cause):
    with pytest.raises(ValueError, match=cause):
        gs.GridSearchCV(estimator, {"alpha": [1, 2]}, refit="one_se", **options).fit(X, Y)


CURVE_JOBS = [
    (gs.Ridge(), "alpha", Y),
    (gs.LogisticRegression(tol=1e-9), "alpha", LABELS),
    (gs.DecisionTreeRegressor(random_state=0), "max_depth", Y),
    (make_pipeline(StandardScaler(), gs.Lasso(tol=1e-12)), "lasso__alpha", Y),
    (linear_model.Ridge(), "alpha", Y),
]


@pytest.mark.parametrize(("estimator", "name", "y"), CURVE_JOBS)
def test_validation_curve(estimator, name, y):
    options = {"param_name": name, "param_range": np.array([1, 4, 2]), "cv": 3}
    expected = model_selection.validation_curve(estimator, X, y, **options)
    assert_allclose(gs.validation_curve(estimator, X, y, **options), expected, strict=True)


@pytest.mark.parametrize(("estimator", "_", "y"), CURVE_JOBS)
@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True, "random_state": 0, "train_sizes": [50, 20, 96]}]
)
def test_learning_curve(estimator, _, y, options):
    sizes, *scores = model_selection.learning_curve(estimator, X, y, **options)
    ours = gs.learning_curve(estimator, X, y, return_times=True, **options)
    assert_array_equal(ours[0], sizes)
    assert_allclose(ours[1:3], scores, rtol=1e-6, atol=1e-12, strict=True)
    assert ours[3].shape == ours[4].shape == scores[0].shape


def test_curves_on_a_gpu(gpu_backend):
    assert_allclose(
        gs.learning_curve(gs.Ridge(), gpu_backend.put(X), Y)[1:],
        gs.learning_curve(gs.Ridge(), X, Y)[1:],
    )


@pytest.mark.parametrize("sizes", [[0, 5], [97], [0.5, 1.5], [], "all"])
def test_bad_train_sizes(sizes):
    with pytest.raises(ValueError, match="train_sizes"):
        gs.learning_curve(gs.Ridge(), X, Y, train_sizes=sizes)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (gs.LogisticRegression(), "max_iter"),
        (gs.Lasso(0.001), "max_iter"),
        (make_pipeline(StandardScaler(), gs.LogisticRegression()), "logisticregression__max_iter"),
        (linear_model.LogisticRegression(), "max_iter"),
    ],
)
def test_one_warning_names_the_candidates_that_did_not_converge(estimator, name):
    X, y = class_problem(np.random.default_rng(0), 100, 8, 3)
    with pytest.warns(ConvergenceWarning) as caught:
        gs.GridSearchCV(estimator, {name: [1, 1000, 2]}, refit=lambda _: 0).fit(X, y)
    (warning,) = caught
    assert str(warning.message).splitlines()[1:] == [f"  {name}=1", f"  {name}=2"]
    assert warning.filename == __file__


@pytest.mark.parametrize(
    "job",
    [
        lambda: gs.cross_val_score(gs.Lasso(0.001, max_iter=1), X, Y),
        lambda: gs.cross_val_predict(gs.Lasso(0.001, max_iter=1), X, Y),
        lambda: gs.learning_curve(gs.Lasso(0.001, max_iter=1), X, Y),
        lambda: gs.LassoCV(max_iter=1).fit(X, Y),
        lambda: gs.LogisticRegressionCV(max_iter=1).fit(X, LABELS),
    ],
)
def test_every_way_in_warns_once(job):
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        job()
    assert len(caught) == 1
