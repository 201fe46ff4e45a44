"""Seeded data and parameters for property tests, and comparisons of fitted trees."""

from dataclasses import asdict

import numpy as np
import pytest
from scipy import sparse

import gpuselect as gs


def column(values, dtype=np.float64):
    return np.asarray(values, dtype).reshape(-1, 1)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def awkward_features(rng, n_rows, n_features):
    """Continuous, tied, constant, repeated and partly missing columns."""
    X = rng.normal(size=(n_rows, n_features))
    for j in range(1, n_features):
        kind = rng.integers(6)
        X[:, j] = [X[:, j], X[:, j].round(), X[:, j] > 1, 3.0, X[:, 0], X[:, j] * 1e6][kind]
    if rng.random() < 0.5:
        X[rng.random(X.shape) < 0.15] = np.nan
    return X.astype(pick(rng, np.float32, np.float64))


def tree_problem(rng, n_rows, n_features=4):
    """A classifier or a regressor with random settings, and data and weights for it."""
    X = awkward_features(rng, n_rows, n_features)
    signal = np.nan_to_num(X[:, 0].astype(float)) + rng.normal(size=n_rows)
    n_classes = pick(rng, 0, 0, 2, 2, 3, 6)
    params = {
        "max_features": pick(rng, None, "sqrt", 1),
        "min_samples_leaf": pick(rng, 1, 1, 3, 0.04),
        "min_weight_fraction_leaf": pick(rng, 0.0, 0.0, 0.03),
        "max_bins": pick(rng, "auto", "auto", 8, 1000),
        "random_state": int(rng.integers(1000)),
    }
    if n_classes:
        y = np.argsort(np.argsort(signal)) * n_classes // n_rows * 3 - 2
        params["criterion"] = pick(rng, "gini", "entropy")
        params["class_weight"] = pick(rng, None, None, "balanced")
    else:
        params["criterion"] = pick(rng, "squared_error", "squared_error", "poisson")
        y = np.maximum(signal + 1, 0) if params["criterion"] == "poisson" else signal
    kind = "Classifier" if n_classes else "Regressor"
    if rng.random() < 0.3:
        estimator = getattr(gs, f"DecisionTree{kind}")(**params)
    else:
        if n_classes and rng.random() < 0.3:
            params["class_weight"] = "balanced_subsample"
        sampling = pick(rng, {}, {}, {"bootstrap": False}, {"max_samples": 0.7})
        estimator = getattr(gs, f"RandomForest{kind}")(3, **params, **sampling)
    weights = pick(rng, None, rng.integers(0, 4, n_rows), rng.lognormal(size=n_rows))
    return estimator, X, y, weights


def ensemble_problem(rng, n_rows, kind):
    """As `tree_problem`, with categories, constraints and limits, for any kind of tree learner."""
    X = awkward_features(rng, n_rows, 4)
    X[:, 3] = rng.integers(pick(rng, 3, 14), size=n_rows)
    signal = np.nan_to_num(X[:, 0].astype(float)) + X[:, 3] % 2 + rng.normal(size=n_rows) / 2
    n_classes = pick(rng, 0, 2, 3)
    y = np.argsort(np.argsort(signal)) * n_classes // n_rows * 3 - 2 if n_classes else signal
    suffix, params = "Classifier" if n_classes else "Regressor", {}
    features = {"categorical_features": pick(rng, None, [3], [3])}
    if n_classes < 3 and rng.random() < 0.3:
        features["monotonic_cst"] = [1, -1, 0, 0]
    limits = pick(rng, {"max_depth": 2}, {"max_leaf_nodes": 4}, {"ccp_alpha": 0.02, "max_depth": 3})
    tree = getattr(gs, f"DecisionTree{suffix}")(**features, **limits)
    if kind == "HistGradientBoosting":
        limits = pick(rng, {"max_depth": 2}, {"max_leaf_nodes": 3})
        params = features | limits | {"max_iter": 2, "min_samples_leaf": pick(rng, 1, 4)}
        params |= {"l2_regularization": pick(rng, 0.0, 2.0), "max_features": pick(rng, 1.0, 0.6)}
        if not n_classes:
            smooth = "squared_error", "poisson", "gamma"
            losses = smooth if "monotonic_cst" in features else (*smooth, "absolute_error")
            params["loss"], y = pick(rng, *losses), np.exp(y / 2)
    elif kind == "AdaBoost":
        tree = pick(
            rng, tree, type(tree)(**features, max_depth=1), type(tree)(**features, max_depth=1)
        )
        params = {"estimator": tree, "n_estimators": 3, "learning_rate": pick(rng, 1.0, 0.3)}
    elif kind == "Bagging":
        params = pick(rng, {}, {"max_features": 0.5}, {"bootstrap_features": True})
        params |= pick(rng, {}, {"bootstrap": False, "max_samples": 12})
        params |= {"estimator": tree, "n_estimators": 2}
    else:
        params = features | limits | {"n_estimators": 2}
    estimator = getattr(gs, kind + suffix)(**params, random_state=int(rng.integers(1000)))
    weights = pick(rng, None, rng.integers(0, 4, n_rows), rng.lognormal(size=n_rows))
    return estimator, X, y, weights


def binned_problem(rng, n_rows, n_classes=0):
    """Few enough distinct values that histograms lose nothing."""
    X = rng.integers(0, 30, (n_rows, 5)).astype(float)
    signal = np.sin(X[:, 0] / 5) + X[:, 1] / 20 + (X[:, 2] % 3 == 0) + rng.normal(0, 0.3, n_rows)
    return X, np.argsort(np.argsort(signal)) * n_classes // n_rows if n_classes else signal


def linear_problem(rng, n_rows, n_features, n_targets=None):
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1)) + 2
    shape = () if n_targets is None else (n_targets,)
    return X, X @ rng.normal(size=(n_features, *shape)) + rng.normal(size=(n_rows, *shape))


def class_problem(rng, n_rows, n_features, n_classes):
    X, scores = linear_problem(rng, n_rows, n_features, n_classes)
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    y = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[: 3 * n_classes] = np.arange(3 * n_classes) % n_classes
    return X, rng.permutation(np.arange(n_classes) * 3 - 2)[y]


def thinned(rng, X, density=0.3):
    return sparse.csr_array(X * (rng.random(X.shape) < density))


def seeds(many, few):
    """Many on NumPy and CuPy, and the first few on the emulator too."""
    return [pytest.param(i, marks=[pytest.mark.large] * (i >= few)) for i in range(many)]


def split_scores(search, part="test"):
    return np.transpose(
        [search.cv_results_[f"split{i}_{part}_score"] for i in range(search.n_splits_)]
    )


def fit_rows(estimator, X, y, weights, rows):
    return estimator.fit(X[rows], y[rows], None if weights is None else weights[rows])


def trees_of(model):
    members = getattr(model, "estimators_", [model])
    return [tree.tree_ for tree in np.ravel(np.array(members, object))]


def assert_same_trees(one, other):
    for a, b in zip(trees_of(one), trees_of(other), strict=True):
        np.testing.assert_equal(asdict(a), asdict(b))
    for name in ("feature_importances_", "estimator_weights_", "validation_score_"):
        np.testing.assert_array_equal(getattr(one, name, []), getattr(other, name, []))
