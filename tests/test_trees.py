"""Trees against a brute-force search and against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as exact
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, make_friedman1

import gpuselect as gs
from gpuselect.trees.rules import logarithm
from tests.oracle import possible_splits, split_impurity, weighted_impurity
from tests.samples import assert_same_trees, awkward_features, column, pick


def walk_nodes(tree, X, rows, node=0, depth=0):
    """Each node with its training rows, and which of them go left."""
    if tree.children_left[node] < 0:
        yield node, depth, rows, None
        return
    values = X[rows, tree.feature[node]].astype(float)
    left = (
        np.where(np.isnan(values), tree.missing_go_to_left[node], values <= tree.threshold[node])
        == 1
    )
    yield node, depth, rows, left
    yield from walk_nodes(tree, X, rows[left], tree.children_left[node], depth + 1)
    yield from walk_nodes(tree, X, rows[~left], tree.children_right[node], depth + 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [
        ("gini", 2),
        ("gini", 5),
        ("entropy", 2),
        ("entropy", 4),
        ("squared_error", 0),
        ("poisson", 0),
    ],
)
def test_every_node_has_the_best_split_and_the_right_value(backend, criterion, n_classes, seed):
    rng = np.random.default_rng([seed, n_classes, len(criterion)])
    X = awkward_features(rng, 50, 3)
    y = rng.integers(n_classes, size=50) if n_classes else rng.poisson(2, 50) * 0.3
    weights = pick(rng, np.ones(50), rng.integers(0, 3, 50) * 1.0, rng.lognormal(size=50))
    min_rows, min_share, max_depth = pick(rng, 1, 3), pick(rng, 0.0, 0.043), pick(rng, 4, 50)
    kind = gs.DecisionTreeClassifier if n_classes else gs.DecisionTreeRegressor
    model = kind(
        criterion=criterion, min_samples_leaf=min_rows, max_depth=max_depth, random_state=0
    )
    model.set_params(min_weight_fraction_leaf=min_share).fit(backend.put(X), y, weights)

    def is_allowed(w, left):
        sides = w[left], w[~left]
        return all(
            len(side) >= min_rows and side.sum() >= min_share * weights.sum() for side in sides
        )

    tree, gains = model.tree_, np.zeros(3)
    leaves = backend.predict(model, X, "apply")
    for node, depth, rows, left in walk_nodes(tree, X, np.flatnonzero(weights)):
        w, targets = weights[rows], y[rows]
        value = np.bincount(targets, w, n_classes) if is_classifier(model) else [w @ targets]
        assert_allclose(tree.value[node, 0], value / w.sum(), atol=1e-12)
        assert_allclose(tree.weighted_n_node_samples[node], w.sum())
        assert tree.n_node_samples[node] == len(rows)
        options = [split for split in possible_splits(X[rows]) if is_allowed(w, split)]
        best = min((split_impurity(criterion, targets, w, s) for s in options), default=np.inf)
        if left is None:
            assert depth == max_depth or len(set(targets)) == 1 or best == np.inf
            assert (leaves[rows] == node).all()
        else:
            assert is_allowed(w, left)
            assert_allclose(split_impurity(criterion, targets, w, left), best, atol=1e-9)
            gains[tree.feature[node]] += weighted_impurity(criterion, targets, w) - best
    assert_allclose(model.feature_importances_, gains / gains.sum(), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind", [gs.DecisionTreeClassifier, gs.DecisionTreeRegressor, gs.ExtraTreesRegressor]
)
def test_a_search_that_ends_early_among_many_features_finds_the_same_split(gpu_backend, kind, seed):
    """Only the CPU stops at a score that nothing can beat. A GPU tries every feature."""
    rng = np.random.default_rng(seed)
    X, weights = awkward_features(rng, 14, 40), rng.lognormal(size=14)
    model = kind(random_state=seed)
    model.set_params(**{"n_estimators": 2} if kind is gs.ExtraTreesRegressor else {})
    y = rng.integers(2, size=14) if is_classifier(model) else rng.standard_normal(14)
    assert_same_trees(
        clone(model).fit(X, y, weights), clone(model).fit(gpu_backend.put(X), y, weights)
    )


@pytest.mark.parametrize(
    ("kind", "criterion", "n_classes", "decrease"),
    [
        ("Classifier", "gini", 2, 0.004),
        ("Classifier", "gini", 3, 0.005),
        ("Classifier", "log_loss", 2, 0.012),
        ("Classifier", "entropy", 3, 0.02),
        ("Regressor", "squared_error", 0, 0.1),
        ("Regressor", "poisson", 0, 0.004),
    ],
)
def test_with_a_bin_for_each_value_it_is_scikit_learns_tree(kind, criterion, n_classes, decrease):
    X, y = make_friedman1(900, 6, noise=1, random_state=0)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(0.5, 2, 600)
    y = np.digitize(y, [13, 17][: n_classes - 1]) if n_classes else np.abs(y)
    params = {"criterion": criterion, "min_impurity_decrease": decrease, "min_samples_split": 25}
    ours = getattr(gs, f"DecisionTree{kind}")(**params, max_bins=600).fit(X[:600], y[:600], weights)
    theirs = getattr(exact, f"DecisionTree{kind}")(**params).fit(X[:600], y[:600], weights)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    method = "predict_proba" if n_classes else "predict"
    assert_allclose(getattr(ours, method)(X[600:]), getattr(theirs, method)(X[600:]), atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def test_default_bins_resolve_detail_that_256_fixed_bins_lose():
    x = np.random.default_rng(0).random((30_000, 1))
    y = np.sin(600 * x[:, 0])

    def score(max_bins):
        model = gs.DecisionTreeRegressor(max_bins=max_bins).fit(x[:20_000], y[:20_000])
        return model.score(x[20_000:], y[20_000:])

    assert score(256) < 0.8
    assert score("auto") > 0.999


@pytest.mark.parametrize("max_bins", [2, 7, 40])
def test_max_bins_limits_the_steps_of_a_column(backend, max_bins):
    x = np.random.default_rng(0).normal(size=(100, 1))
    model = gs.DecisionTreeRegressor(max_bins=max_bins).fit(backend.put(x), x[:, 0])
    assert 0.9 * max_bins <= model.get_n_leaves() <= max_bins


def test_with_more_values_than_bins_the_outermost_still_split_off():
    x = np.random.default_rng(0).lognormal(size=(20_000, 1))
    y = x[:, 0] >= np.sort(x[:, 0])[-3]
    assert gs.DecisionTreeClassifier(max_bins=255).fit(x, y).score(x, y) == 1


def test_missing_values_take_the_learnt_side_or_else_the_larger_one(backend):
    for label in (0, 1):
        X, y = column([0, 1, 2, 3, np.nan, np.nan]), [0, 0, 1, 1, label, label]
        model = gs.DecisionTreeClassifier(max_depth=1).fit(backend.put(X), y)
        assert_array_equal(backend.predict(model, X), y)
    for y in ([0, 0, 0, 1], [1, 0, 0, 0]):
        model = gs.DecisionTreeClassifier().fit(backend.put(column(range(4))), y)
        assert backend.predict(model, column([np.nan])) == 0


def test_being_missing_can_be_the_split(backend):
    model = gs.DecisionTreeClassifier().fit(backend.put(column([5, 5, np.nan])), [0, 0, 1])
    assert_array_equal(backend.predict(model, column([-1e300, 1e300, np.nan])), [0, 0, 1])


def test_neighbouring_floats_and_the_largest_floats_are_parted(backend):
    largest = np.finfo(float).max
    X = column([-largest, 1, np.nextafter(1, 2), np.nextafter(largest, 0), largest])
    model = gs.DecisionTreeRegressor().fit(backend.put(X), np.arange(5))
    assert_array_equal(backend.predict(model, X), np.arange(5))


def test_class_weights_are_sample_weights_by_class():
    X, y = load_breast_cancer(return_X_y=True)
    labels, tree = np.array(["b", "a"])[y], gs.DecisionTreeClassifier
    for class_weight, factors in (
        ({"b": 2.5}, [2.5, 1]),
        ("balanced", len(y) / 2 / np.bincount(y)),
    ):
        by_class = tree(class_weight=class_weight, random_state=0).fit(X, labels)
        assert_same_trees(by_class, tree(random_state=0).fit(X, labels, np.take(factors, y)))


def test_one_class_gives_one_certain_column(backend):
    model = gs.RandomForestClassifier(2).fit(backend.put(column(range(4))), ["only"] * 4)
    assert_array_equal(backend.predict(model, column([9]), "predict_proba"), [[1]])
    assert model.predict(backend.put(column([9]))).tolist() == ["only"]


def test_the_rules_logarithm_is_accurate():
    counts = np.unique(np.r_[1:1000, np.geomspace(1e3, 2.0**62, 1000)].astype(np.int64))
    assert_allclose(logarithm(counts), np.log(counts), rtol=1e-15, atol=1e-15)
