"""What the pictures draw, against scikit-learn's fits and scores."""

import subprocess
import sys
import warnings
from io import StringIO
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure
from scipy.stats import loguniform, uniform
from sklearn import linear_model, metrics, model_selection
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_wine, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gpuselect as gs

X, y = load_diabetes(return_X_y=True)
X_wine, y_wine = load_wine(return_X_y=True)
X_wine = StandardScaler().fit_transform(X_wine)
MSE = "neg_mean_squared_error"
TREE = DecisionTreeClassifier(random_state=0)
DEPTHS, LEAVES, CRITERIA = [1, 2, 4, None], [1, 10, 30], ["gini", "entropy"]


@pytest.fixture
def ax():
    """Drawn at the end, which is when bad text or a bad scale fails."""
    axes = Figure(layout="constrained").subplots()
    yield axes
    axes.figure.draw_without_rendering()


def line(ax, start):
    (found,) = [one for one in ax.lines if one.get_label().startswith(start)]
    return found.get_xydata().T


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.fixture(scope="module")
def tree_search():
    grid = {"max_depth": [None, 4, 1, 2], "min_samples_leaf": LEAVES, "criterion": CRITERIA}
    return gs.GridSearchCV(TREE, grid, cv=3).fit(X_wine, y_wine)


@pytest.fixture(scope="module")
def tree_scores():
    """(depths, leaves, criteria)"""

    def score(**params):
        tree = DecisionTreeClassifier(random_state=0, **params)
        return model_selection.cross_val_score(tree, X_wine, y_wine, cv=3).mean()

    return np.array(
        [
            [
                [score(max_depth=d, min_samples_leaf=n, criterion=c) for c in CRITERIA]
                for n in LEAVES
            ]
            for d in DEPTHS
        ]
    )


@pytest.fixture(scope="module")
def failing_search():
    grid = {"alpha": [-1.0, 0.1, 1.0], "fit_intercept": [True, False]}
    with pytest.warns(Warning, match="failed|non-finite"):
        return gs.GridSearchCV(gs.Ridge(), grid).fit(X, y)


def test_importing_the_package_leaves_matplotlib_and_jinja_alone():
    script = "import sys; from gpuselect import *; "
    script += "assert not {'matplotlib', 'jinja2'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_without_axes_a_picture_gets_a_new_figure(tree_search):
    pyplot.switch_backend("agg")
    first, second = gs.plot_validation_curve(tree_search), gs.plot_heat_map(tree_search)
    assert first.figure is not second.figure
    assert pyplot.gcf() is second.figure
    pyplot.close("all")


@pytest.mark.parametrize("source", ["ours", "scikit-learn's", "validation_curve"])
def test_a_validation_curve_shows_errors_as_positive_with_their_spread(source, ax):
    alphas = np.logspace(-4, 1, 6)
    curve = {"param_name": "alpha", "param_range": alphas, "scoring": MSE}
    train, test = model_selection.validation_curve(linear_model.Ridge(), X, y, **curve)
    if source == "validation_curve":
        gs.plot_validation_curve(gs.validation_curve(gs.Ridge(), X, y, **curve), **curve, ax=ax)
    else:
        kind = gs.GridSearchCV if source == "ours" else model_selection.GridSearchCV
        search = kind(gs.Ridge(), {"alpha": alphas[::-1]}, scoring=MSE, return_train_score=True)
        assert gs.plot_validation_curve(search.fit(X, y), ax=ax) is ax
        best = test.mean(axis=1).argmax()
        np.testing.assert_allclose(line(ax, "chosen")[:, 0], [alphas[best], -test[best].mean()])
    np.testing.assert_allclose(line(ax, "test"), [alphas, -test.mean(axis=1)])
    np.testing.assert_allclose(ax.lines[1].get_ydata(), -train.mean(axis=1))
    band = ax.collections[0].get_paths()[0].vertices
    heights = [np.ptp(band[band[:, 0] == alpha, 1]) for alpha in alphas]
    np.testing.assert_allclose(heights, 2 * test.std(axis=1))
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "mean squared error (lower is better)")


@pytest.mark.parametrize(
    ("alphas", "scale"),
    [([0, 1e-3, 0.1, 10], "symlog"), (range(1, 60), "linear"), ([0.01, 1, 100], "log")],
)
def test_the_scale_follows_the_spacing_and_keeps_a_zero(alphas, scale, ax):
    gs.plot_validation_curve(gs.GridSearchCV(gs.Ridge(), {"alpha": alphas}).fit(X, y), ax=ax)
    assert ax.get_xscale() == scale
    assert ax.get_xlim()[0] <= min(alphas)


def test_other_parameters_are_maximised_and_none_comes_last(tree_search, tree_scores, ax):
    gs.plot_validation_curve(tree_search, ax=ax)
    np.testing.assert_allclose(line(ax, "test")[1], tree_scores.max(axis=(1, 2)))
    assert texts(ax.get_xticklabels()) == ["1", "2", "4", "None"]
    assert "Best over min_samples_leaf, criterion." in ax.get_title("left")


def test_holding_one_parameter_leaves_a_line_for_each_of_the_other(tree_search, tree_scores, ax):
    gs.plot_validation_curve(tree_search, hold={"min_samples_leaf": 10.0}, ax=ax)
    for index, name in enumerate(CRITERIA):
        np.testing.assert_allclose(line(ax, name)[1], tree_scores[:, 1, index])
    assert "Held at min_samples_leaf=10." in ax.get_title("left")
    assert "Best over" not in ax.get_title("left")


def test_text_values_are_not_joined(tree_search, tree_scores, ax):
    gs.plot_validation_curve(tree_search, "criterion", ax=ax)
    np.testing.assert_allclose(line(ax, "test")[1], tree_scores.max(axis=(0, 1)))
    assert (ax.lines[0].get_linestyle(), texts(ax.get_xticklabels())) == ("None", CRITERIA)


def test_a_count_and_a_fraction_that_are_equal_keep_their_own_places(ax):
    search = gs.GridSearchCV(TREE, {"max_features": [1, 1.0]}, cv=2).fit(X_wine, y_wine)
    assert texts(gs.plot_validation_curve(search, ax=ax).get_xticklabels()) == ["1", "1.0"]


def test_steps_as_values_and_candidates_that_lack_a_parameter():
    grid = [{"ridge": [gs.Lasso()]}, {"ridge": [gs.Ridge()], "ridge__alpha": [1.0, 2.0]}]
    search = gs.GridSearchCV(make_pipeline(StandardScaler(), gs.Ridge()), grid).fit(X, y)
    means, (left, right) = search.cv_results_["mean_test_score"], Figure().subplots(1, 2)
    gs.plot_validation_curve(search, "ridge", ax=left)
    assert texts(left.get_xticklabels()) == ["Lasso", "Ridge"]
    np.testing.assert_allclose(line(left, "test")[1], [means[0], means[1:].max()])
    gs.plot_validation_curve(search, "ridge__alpha", ax=right)
    np.testing.assert_allclose(right.lines[0].get_xydata().T, [[1, 2], means[1:]])


def test_a_failed_value_is_crossed_and_stays_in_view(failing_search, ax):
    gs.plot_validation_curve(failing_search, ax=ax)
    assert line(ax, "failed")[0].tolist() == [-1]
    assert np.isnan(line(ax, "True")[1]).tolist() == [True, False, False]
    assert ax.get_xlim()[0] < -1


def test_one_of_several_scores_is_drawn_with_its_own_sign():
    error = metrics.make_scorer(metrics.mean_absolute_error, greater_is_better=False)
    search = gs.GridSearchCV(
        gs.Ridge(), {"alpha": [1, 2]}, scoring={"miss": error, "r2": "r2"}, refit="r2"
    ).fit(X, y)
    results, (left, right) = search.cv_results_, Figure().subplots(1, 2)
    gs.plot_validation_curve(search, ax=left)
    gs.plot_validation_curve(search, scoring="miss", ax=right)
    np.testing.assert_allclose(line(left, "test")[1], results["mean_test_r2"])
    np.testing.assert_allclose(line(right, "test")[1], -results["mean_test_miss"])
    assert (left.get_ylabel(), right.get_ylabel()) == ("R²", "miss (lower is better)")


def test_an_elastic_net_that_tuned_itself_has_a_line_for_each_ratio(ax):
    options = {"l1_ratio": [0.5, 1.0], "alphas": 12, "tol": 1e-8, "max_iter": 100_000}
    gs.plot_validation_curve(gs.ElasticNetCV(**options).fit(X, y), ax=ax)
    theirs = linear_model.ElasticNetCV(**options).fit(X, y)
    for index, name in enumerate(["0.5", "1"]):
        expected = [theirs.alphas_[index], theirs.mse_path_[index].mean(axis=1)]
        np.testing.assert_allclose(line(ax, name)[:, ::-1], expected, rtol=1e-4)
    np.testing.assert_allclose(line(ax, "chosen")[0], theirs.alpha_)


def test_a_logistic_model_that_tuned_itself_is_drawn_as_its_search(ax):
    Cs, ratios, options = [0.01, 0.1, 1.0], [0.0, 0.5], {"scoring": "neg_log_loss", "cv": 3}
    model = gs.LogisticRegressionCV(Cs=Cs, l1_ratios=ratios, **options).fit(X_wine, y_wine)
    grid = {"C": Cs, "l1_ratio": ratios}
    search = model_selection.GridSearchCV(gs.LogisticRegression(), grid, **options)
    losses = -search.fit(X_wine, y_wine).cv_results_["mean_test_score"].reshape(3, 2)
    np.testing.assert_allclose(gs.plot_heat_map(model, ax=ax).images[0].get_array(), losses.T, 1e-2)


def test_a_heat_map_maximises_the_third_parameter(tree_search, tree_scores, ax):
    gs.plot_heat_map(tree_search, ax=ax)
    expected = tree_scores.max(axis=2).T
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
    np.testing.assert_allclose(np.array(texts(ax.texts), float), expected.ravel(), atol=0.0051)
    best = tree_search.best_params_
    cell = DEPTHS.index(best["max_depth"]), LEAVES.index(best["min_samples_leaf"])
    assert tuple(ax.patches[0].get_center()) == cell
    assert "Best over criterion." in ax.get_title("left")


def test_a_heat_map_holds_a_parameter_at_none(tree_search, tree_scores, ax):
    gs.plot_heat_map(tree_search, "criterion", hold={"max_depth": None}, ax=ax)
    np.testing.assert_allclose(ax.images[0].get_array(), tree_scores[-1])
    assert texts(ax.get_yticklabels()) == ["1", "10", "30"]


def test_a_heat_map_crosses_failures(failing_search, ax):
    gs.plot_heat_map(failing_search, ax=ax)
    assert ax.images[0].get_array().mask.tolist() == [[True, False, False]] * 2
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [0, 1]]


def test_a_very_poor_candidate_does_not_take_all_the_colours(ax):
    grid = {"alpha": [*np.linspace(0.001, 0.01, 7), 1e4], "tol": [1e-3, 1e-4]}
    search = gs.GridSearchCV(gs.Ridge(), grid, scoring=MSE).fit(X, y)
    image = gs.plot_heat_map(search, ax=ax).images[0]
    errors = -search.cv_results_["mean_test_score"]
    assert image.norm.vmin == errors.min() < errors[:-2].max() <= image.norm.vmax < 3100
    assert image.get_array().max() == errors.max()


def test_a_random_search_is_drawn_as_points():
    space = {"alpha": loguniform(1e-3, 10), "l1_ratio": uniform()}
    search = gs.RandomizedSearchCV(gs.ElasticNet(), space, n_iter=15, random_state=0).fit(X, y)
    columns = ("param_alpha", "param_l1_ratio", "mean_test_score")
    expected = sorted(zip(*(search.cv_results_[name] for name in columns), strict=True))
    left, right = Figure().subplots(1, 2)
    (points,) = gs.plot_heat_map(search, ax=left).collections
    drawn = np.column_stack([points.get_offsets(), points.get_array()])
    np.testing.assert_allclose(sorted(drawn.tolist()), expected)
    gs.plot_validation_curve(search, ax=right)
    assert (left.get_xscale(), right.lines[0].get_linestyle()) == ("log", "None")
    assert "also differ in l1_ratio" in right.get_title("left")


def test_a_lasso_path_is_scikit_learns(backend, ax):
    alphas, rows = np.array([0.05, 0.3, 1.0]), slice(60)
    model = gs.Lasso(0.3, tol=1e-10, max_iter=100_000, fit_intercept=False)
    data = backend.put(X[rows, :4]), backend.put(y[rows])
    gs.plot_regularization_path(model, *data, penalties=backend.put(alphas), ax=ax)
    _, expected, _ = linear_model.lasso_path(X[rows, :4], y[rows], alphas=alphas, tol=1e-12)
    for feature, coefs in enumerate(expected):
        np.testing.assert_allclose(line(ax, f"x{feature}"), [alphas, coefs[::-1]], atol=1e-3)


@pytest.mark.parametrize("kind", ["search", "RidgeCV", "LassoCV"])
def test_a_path_covers_what_was_searched_and_marks_the_choice(kind, ax):
    alphas, weights = [0.01, 0.1, 10], np.arange(len(y)) % 3
    model, oracle = {
        "search": (gs.GridSearchCV(gs.Ridge(), {"alpha": alphas}), linear_model.Ridge),
        "RidgeCV": (gs.RidgeCV(alphas), linear_model.Ridge),
        "LassoCV": (gs.LassoCV(alphas=alphas, tol=1e-8), linear_model.Lasso),
    }[kind]
    gs.plot_regularization_path(model.fit(X, y), X, y, sample_weight=weights, ax=ax)
    grid, coefs = line(ax, "x2")
    np.testing.assert_allclose(grid[[0, -1]], [0.01, 10])
    expected = oracle(grid[30], tol=1e-10).fit(X, y, sample_weight=weights).coef_[2]
    assert coefs[30] == pytest.approx(expected, rel=1e-4)
    chosen = model.best_params_["alpha"] if kind == "search" else model.alpha_
    assert ax.lines[-1].get_xdata()[0] == chosen


def test_a_self_tuned_lasso_is_found_inside_a_pipeline_and_a_target_transform():
    steps = make_pipeline(StandardScaler(), gs.LassoCV(alphas=[0.001, 0.01, 0.1], tol=1e-8))
    model = TransformedTargetRegressor(steps, func=np.log, inverse_func=np.exp).fit(X, y)
    weights, (left, right) = np.arange(len(y)) % 3, Figure().subplots(1, 2)
    gs.plot_regularization_path(model, X, y, sample_weight=weights, ax=left)
    lasso = linear_model.Lasso(0.1).fit(StandardScaler().fit_transform(X), np.log(y), weights)
    assert line(left, "x2")[:, -1] == pytest.approx([0.1, lasso.coef_[2]], rel=1e-3)
    gs.plot_validation_curve(model.regressor_, ax=right)
    np.testing.assert_allclose(line(right, "test")[1], model.regressor_[-1].mse_path_.mean(1)[::-1])


@pytest.mark.parametrize("C", [np.inf, 2.0])
def test_the_default_path_surrounds_the_models_penalty_if_it_has_one(C, ax):
    gs.plot_regularization_path(gs.LogisticRegression(C=C), X[:, :2], y > 140, ax=ax)
    middle, n_marks = (2, 1) if C == 2 else (1, 0)
    np.testing.assert_allclose(line(ax, "x0")[0, [0, -1]], [middle / 1000, middle * 1000])
    assert len(ax.lines) == 2 + n_marks


@pytest.mark.parametrize("output", [None, 2])
def test_the_path_of_a_pipeline_of_three_classes_names_its_largest_columns(output, ax):
    pytest.importorskip("pandas")
    frame, classes = load_wine(return_X_y=True, as_frame=True)
    model = make_pipeline(StandardScaler(), gs.LogisticRegression(C=0.1, tol=1e-8))
    gs.plot_regularization_path(model, frame, classes, penalties=[0.1, 1], output=output, ax=ax)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # for C, from 1.10
        coefs = linear_model.LogisticRegression(C=0.1, tol=1e-8).fit(X_wine, y_wine).coef_
    expected = np.linalg.norm(coefs, axis=0) if output is None else coefs[output]
    largest = np.argsort(-np.abs(expected))[:10]
    assert texts(ax.get_legend().texts) == [
        name if len(name) <= 24 else f"{name[:12]}…{name[-11:]}" for name in frame.columns[largest]
    ]
    np.testing.assert_allclose(
        [one.get_ydata()[0] for one in ax.lines[:10]], expected[largest], 1e-4
    )
    assert (ax.get_xlabel(), len(ax.collections[0].get_paths())) == ("C", 3)


def test_a_boosting_curve_scores_each_round_as_a_shorter_fit_would(backend, ax):
    def fit(rounds):
        model = gs.HistGradientBoostingClassifier(max_iter=rounds, max_depth=2, min_samples_leaf=5)
        return model.fit(X_wine[::2], y_wine[::2])

    rows, classes = X_wine[1::8], y_wine[1::8]
    data = backend.put(rows), backend.put(classes)
    gs.plot_boosting_curve(fit(3), *data, scoring="neg_log_loss", label="test", ax=ax)
    expected = [metrics.log_loss(classes, fit(rounds).predict_proba(rows)) for rounds in (1, 2, 3)]
    np.testing.assert_allclose(line(ax, "test"), [[1, 2, 3], expected])
    assert ax.lines[0].get_label() == f"test: {expected[-1]:.4g} at round 3"


def test_a_boosting_curve_goes_through_a_search_a_pipeline_and_a_target_transform(ax):
    steps = make_pipeline(StandardScaler(), gs.AdaBoostRegressor(n_estimators=4, random_state=0))
    model = TransformedTargetRegressor(steps, func=np.log, inverse_func=np.exp)
    search = gs.GridSearchCV(model, {}, cv=2).fit(X, y)
    gs.plot_boosting_curve(search, X, y, ax=ax)
    assert ax.lines[0].get_xydata()[-1] == pytest.approx(
        [4, metrics.r2_score(y, search.predict(X))]
    )


def test_recorded_boosting_scores_end_at_the_fitted_model():
    left, right = Figure().subplots(1, 2)
    model = gs.HistGradientBoostingRegressor(max_iter=5, early_stopping=True)
    model.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    gs.plot_boosting_curve(model, ax=left)
    for name, rows in (("training", slice(300)), ("validation", slice(300, None))):
        half_error = metrics.mean_squared_error(y[rows], model.predict(X[rows])) / 2
        assert line(left, name)[:, -1] == pytest.approx([5, half_error], rel=1e-5)
    ada = gs.AdaBoostClassifier(n_estimators=4, early_stopping=True, random_state=0)
    gs.plot_boosting_curve(ada.fit(X_wine, y_wine), ax=right)
    assert line(right, "validation")[0].tolist() == list(range(1, len(ada.estimators_) + 1))


def test_a_roc_curve_counts_the_rows_above_each_threshold(backend, ax):
    rows, is_high = X[:80], y[:80] > 140
    model = gs.RidgeClassifier().fit(X[80:], y[80:] > 140)
    gs.plot_roc_curve(model, backend.put(rows), backend.put(is_high), ax=ax)
    scores = model.decision_function(rows)
    counted = {((scores[~is_high] >= t).mean(), (scores[is_high] >= t).mean()) for t in scores}
    area = (scores[is_high][:, None] > scores[~is_high]).mean()
    drawn = line(ax, f"AUC {area:.3f}")
    assert set(zip(*drawn, strict=True)) <= counted | {(0, 0)}
    assert np.trapezoid(drawn[1], drawn[0]) == pytest.approx(area)


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_the_lesser_class_can_be_the_positive_one(method, ax):
    labels = np.where(y > 200, "high", "usual")
    model = linear_model.LogisticRegression().fit(X, labels)
    gs.plot_roc_curve(getattr(model, method)(X), y=labels, pos_label="high", ax=ax)
    expected = metrics.roc_curve(labels, model.predict_proba(X)[:, 0], pos_label="high")
    np.testing.assert_allclose(line(ax, "AUC"), expected[:2])
    assert ax.get_title("left") == "The positive class is high."


def test_of_many_classes_the_hardest_are_named():
    rows, codes = make_classification(600, 8, n_informative=6, n_classes=12, random_state=0)
    labels = np.array(list("abcdefghijkl"))[codes]
    model = linear_model.LogisticRegression().fit(rows, labels)
    scores, (left, right) = model.predict_proba(rows), Figure().subplots(1, 2)
    areas = metrics.roc_auc_score(labels, scores, multi_class="ovr", average=None)
    gs.plot_roc_curve(scores, y=labels, ax=left)
    hardest = [f"{model.classes_[i]}: AUC {areas[i]:.3f}" for i in np.argsort(areas)[:5]]
    assert texts(left.get_legend().texts) == [*hardest, f"mean: AUC {areas.mean():.3f}"]
    assert len(left.lines) == 1 + 12 + 1
    gs.plot_roc_curve({"model": model, "scores": scores}, rows, labels, ax=right)
    for name in ("model", "scores"):
        assert np.trapezoid(*line(right, name)[::-1]) == pytest.approx(areas.mean(), abs=2e-3)


def test_a_class_that_the_test_rows_lack_has_no_curve(ax):
    model, kept = gs.RidgeClassifier().fit(X_wine[:, :2], y_wine), y_wine > 0
    gs.plot_roc_curve(model, X_wine[kept, :2], y_wine[kept], ax=ax)
    area = metrics.roc_auc_score(y_wine[kept] == 2, model.decision_function(X_wine[kept, :2])[:, 2])
    assert texts(ax.get_legend().texts)[1] == f"2: AUC {area:.3f}"
    assert len(ax.get_legend().texts) == 3


def test_a_comparison_shows_intervals_and_verdicts(ax):
    models = {"heavy": gs.Ridge(10), "light": gs.Ridge(0.01), "none": gs.LinearRegression()}
    result = gs.compare(models, X, y, scoring=MSE, random_state=0)
    gs.plot_comparison(result, ax=ax)
    assert texts(ax.get_yticklabels()) == [row.name for row in result]
    assert line(ax, "worse")[:, 0] == pytest.approx([-result.scores["heavy"].mean(), 2])
    spans = [sorted(one.get_segments()[0][:, 0]) for one in ax.collections]
    np.testing.assert_allclose(spans, [[-row.interval.high, -row.interval.low] for row in result])
    assert ax.yaxis_inverted()


def test_a_long_comparison_of_ranks_says_what_it_leaves_out(ax):
    scores = {f"model {i}": [i, i + 0.5, i] for i in range(25)}
    gs.plot_comparison(gs.compare(scores, test="friedman"), ax=ax)
    assert line(ax, "best")[:, 0].tolist() == [1, 0]
    assert ax.get_xlabel() == "rank (lower is better)"
    assert "the best 20 of 25" in ax.get_legend().get_title().get_text()


@pytest.mark.parametrize("parses_maths", [True, False])
def test_names_stay_text(parses_maths):
    pandas = pytest.importorskip("pandas")
    names = [r"$\oops{$", "_hidden", r"a\$b $ $"]
    frame, figure = pandas.DataFrame(X[:, :3], columns=names), Figure(figsize=(20, 5))
    grid = {"strategy": ["constant"], "constant": names, "random_state": [0, 1]}
    with rc_context({"text.parse_math": parses_maths, "svg.fonttype": "none"}):
        labels, axes = np.array(names)[y_wine], iter(figure.subplots(1, 6))
        search = gs.GridSearchCV(DummyClassifier(), grid).fit(X_wine, labels)
        gs.plot_validation_curve(search, ax=next(axes))
        gs.plot_validation_curve(search, "random_state", ax=next(axes))
        gs.plot_heat_map(search, ax=next(axes))
        gs.plot_regularization_path(gs.Ridge(), frame, y, ax=next(axes))
        gs.plot_roc_curve(np.eye(3)[y_wine], y=labels, ax=next(axes))
        ranked = {name: [i, i] for i, name in enumerate(names)}
        gs.plot_comparison(gs.compare(ranked, test="friedman"), ax=next(axes))
        figure.savefig(svg := StringIO(), format="svg")
    drawn = "".join(ElementTree.fromstring(svg.getvalue()).itertext())
    assert [drawn.count(name) for name in names] == [6, 6, 6]


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda s: gs.plot_validation_curve(s, "depth"), ValueError, "parameters are .*max_depth"),
        (lambda s: gs.plot_validation_curve(s, scoring="f1"), ValueError, "scored by 'accuracy'"),
        (lambda s: gs.plot_validation_curve(s, hold={"max_depth": 3}), ValueError, "never 3"),
        (lambda s: gs.plot_validation_curve(s, "criterion", by="criterion"), ValueError, "differ"),
        (lambda s: gs.plot_validation_curve(s.best_estimator_), TypeError, "keeps no scores"),
        (lambda s: gs.plot_validation_curve((X, X)), ValueError, "param_range"),
        (lambda s: gs.plot_heat_map(gs.GridSearchCV(TREE, {})), NotFittedError, "not fitted"),
        (lambda s: gs.plot_heat_map(gs.LassoCV(alphas=3).fit(X, y)), ValueError, "two parameters"),
        (lambda s: gs.plot_boosting_curve(s.cv_results_), TypeError, "fitted estimator; got dict"),
        (lambda s: gs.plot_comparison(s), TypeError, "result of compare"),
        (lambda s: gs.plot_boosting_curve(s), TypeError, "boosted model"),
        (lambda s: gs.plot_boosting_curve(gs.AdaBoostRegressor().fit(X, y)), ValueError, "Pass X"),
        (lambda s: gs.plot_regularization_path(s, X, y), TypeError, "linear model"),
        (
            lambda s: gs.plot_regularization_path(gs.Ridge(), X, y, penalties=[0, 1]),
            ValueError,
            "above 0",
        ),
        (lambda s: gs.plot_roc_curve(s, X_wine, y_wine + 1), ValueError, r"not know: \[3\]"),
        (lambda s: gs.plot_roc_curve(s, X_wine, y_wine * 0), ValueError, "two classes"),
        (lambda s: gs.plot_roc_curve(X_wine[:, 0], y=y_wine), ValueError, "3 classes"),
    ],
)
def test_bad_input_is_named_and_opens_no_figure(draw, error, message, tree_search):
    figures = pyplot.get_fignums()
    with pytest.raises(error, match=message):
        draw(tree_search)
    assert pyplot.get_fignums() == figures
