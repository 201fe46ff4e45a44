"""AdaBoost follows the textbook and scikit-learn, round by round."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.metrics import balanced_accuracy_score

import gpuselect as gs
from tests.oracle import possible_splits, split_impurity
from tests.samples import assert_same_trees, binned_problem, column, split_scores


def textbook_samme(X, y, weights, n_rounds, rate, criterion):
    """Each round tries every stump."""
    n_classes, history = y.max() + 1, []
    splits = [left for left in possible_splits(X) if 0 < left.sum() < len(y)]
    for _ in range(n_rounds):
        weights = weights / weights.sum()
        left = min(splits, key=lambda left: split_impurity(criterion, y, weights, left))
        votes = [np.bincount(y[side], weights[side]).argmax() for side in (left, ~left)]
        is_wrong = np.where(left, *votes) != y
        error = weights @ is_wrong
        alpha = rate * (np.log((1 - error) / error) + np.log(n_classes - 1))
        weights = weights * np.exp(alpha * is_wrong)
        history.append((error, alpha))
    return np.transpose(history)


@pytest.mark.parametrize(("n_classes", "criterion"), [(2, "gini"), (2, "entropy"), (4, "gini")])
def test_errors_and_weights_follow_the_textbook(backend, n_classes, criterion):
    rng = np.random.default_rng(n_classes)
    (X, y), weights = binned_problem(rng, 150, n_classes), rng.lognormal(size=150)
    X[rng.random(X.shape) < 0.1] = np.nan
    stump = gs.DecisionTreeClassifier(max_depth=1, criterion=criterion)
    ours = gs.AdaBoostClassifier(stump, n_estimators=6, learning_rate=0.7)
    ours.fit(backend.put(X), y, weights)
    expected = textbook_samme(X, y, weights, 6, 0.7, criterion)
    assert_allclose([ours.estimator_errors_, ours.estimator_weights_], expected, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:sklearn")
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("weak", ["stump", "tree", "other"])
def test_it_matches_scikit_learn(n_classes, weak):
    rng = np.random.default_rng(0)
    (X, y), weights = binned_problem(rng, 2000, n_classes), rng.integers(0, 4, 2000)
    X[:, 4], y = np.arange(2000) % 256, np.array(list("vwxyz"))[y]
    depth = {"stump": 1, "tree": 2, "other": 1}[weak]
    ours, theirs = (
        boosting.AdaBoostClassifier(trees.DecisionTreeClassifier(max_depth=depth), n_estimators=30)
        for boosting, trees in ((gs, tree if weak == "other" else gs), (ensemble, tree))
    )
    for model in (ours, theirs):
        model.fit(X, y, weights)
    for name in ("estimator_errors_", "estimator_weights_", "feature_importances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-12)
    X, y = X[weights > 0], y[weights > 0]
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-8)
    for name in ("staged_decision_function", "staged_predict_proba"):
        assert_allclose(*(list(getattr(m, name)(X)) for m in (ours, theirs)), atol=1e-8)
    assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    assert_allclose(list(ours.staged_score(X, y)), list(theirs.staged_score(X, y)))
    assert_array_equal(ours.estimators_[7].predict(X), theirs.estimators_[7].predict(X))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize(
    "weak", [None, linear_model.Ridge(), neighbors.KNeighborsRegressor()], ids=repr
)
def test_r2_follows_its_formulas(loss, weak):
    X, y = binned_problem(np.random.default_rng(0), 300)
    model = gs.AdaBoostRegressor(weak, n_estimators=7, loss=loss, learning_rate=0.5, random_state=0)
    predictions = np.array([member.predict(X) for member in model.fit(X, y).estimators_])
    weights = np.ones(300)
    for i, predicted in enumerate(predictions):
        share = abs(predicted - y) / abs(predicted - y).max()
        losses = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
        error = np.average(losses, weights=weights)
        beta = error / (1 - error)
        assert_allclose(
            [model.estimator_errors_[i], model.estimator_weights_[i]], [error, -np.log(beta) / 2]
        )
        weights = weights * beta ** ((1 - losses) / 2)
    for n, stage in enumerate(model.staged_predict(X), start=1):
        alphas = model.estimator_weights_[:n]
        median = np.quantile(predictions[:n], 0.5, axis=0, weights=alphas, method="inverted_cdf")
        assert_allclose(stage, median)
    assert n == 7
    theirs = ensemble.AdaBoostRegressor(
        weak, n_estimators=7, loss=loss, learning_rate=0.5, random_state=0
    )
    assert model.score(X, y) > theirs.fit(X, y).score(X, y) - 0.04


def test_a_huge_learning_rate_leaves_probabilities_finite(backend):
    X, y = column(range(8)), [0, 0, 1, 0, 1, 1, 0, 1]
    model = gs.AdaBoostClassifier(n_estimators=200, learning_rate=5).fit(backend.put(X), y)
    assert np.isfinite(backend.predict(model, X, "predict_proba")).all()
    assert np.isfinite(model.set_params(learning_rate=1e4).fit(X, y).predict_proba(X)).all()


def test_a_perfect_stump_serves_every_larger_size(backend):
    X, y, rows = column(range(4)), [0, 0, 1, 1], np.arange(4)
    search = gs.GridSearchCV(
        gs.AdaBoostClassifier(), {"n_estimators": [9, 1, 50]}, cv=[(rows, rows)]
    )
    search.fit(backend.put(X), y)
    assert_array_equal(split_scores(search), [[1], [1], [1]])
    assert len(search.best_estimator_.estimators_) == 1
    assert_array_equal(search.best_estimator_.estimator_weights_, [1] + [0] * 8)


def test_a_first_learner_that_only_guesses_is_an_error():
    with pytest.raises(ValueError, match="no better than chance"):
        gs.AdaBoostClassifier().fit(np.zeros((4, 1)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="sample_weight"):
        gs.AdaBoostClassifier(neighbors.KNeighborsClassifier()).fit(np.eye(4), [0, 1, 0, 1])


def test_balanced_classes_find_the_rare_one():
    rng = np.random.default_rng(0)
    y = (rng.random(8000) < 0.02).astype(int)
    X = rng.normal(size=(8000, 4)) + 0.8 * y[:, None]
    plain, balanced = (
        gs.AdaBoostClassifier(class_weight=w).fit(X[:4000], y[:4000]) for w in (None, "balanced")
    )
    scores = [balanced_accuracy_score(y[4000:], m.predict(X[4000:])) for m in (plain, balanced)]
    assert scores[1] > scores[0] + 0.1
    by_hand = gs.AdaBoostClassifier().fit(X[:4000], y[:4000], 1 / np.bincount(y[:4000])[y[:4000]])
    assert_allclose(balanced.estimator_errors_, by_hand.estimator_errors_)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_early_stopping_ends_a_long_run_and_serves_shorter_ones(n_classes):
    X, y = binned_problem(np.random.default_rng(0), 1500, n_classes)
    kind = gs.AdaBoostClassifier if n_classes else gs.AdaBoostRegressor
    model = kind(n_estimators=3000, early_stopping=True, random_state=0).fit(X[:1000], y[:1000])
    assert 20 < len(model.estimators_) == len(model.validation_score_) < 500
    long = kind(n_estimators=500, random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > long.score(X[1000:], y[1000:]) - 0.06
    grid, cv = {"n_estimators": [3000, 5]}, [(np.arange(1000), np.arange(1000, 1500))]
    seen = []
    gs.GridSearchCV(model, grid, cv=cv, scoring=lambda m, *_: seen.append(m) or 0, refit=False).fit(
        X, y
    )
    assert_same_trees(seen[1], model)
    assert_same_trees(seen[0], model.set_params(n_estimators=5).fit(X[:1000], y[:1000]))
