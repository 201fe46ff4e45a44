"""What a forest adds to its trees: samples, feature subsets, averages and out-of-bag scores."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn import ensemble
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.metrics import accuracy_score, mean_absolute_error
from sklearn.model_selection import KFold

import gpuselect as gs
from gpuselect.backend.device import CPU
from gpuselect.resampling.draws import RowDraws
from gpuselect.trees.rules import child_key, draw_feature, return_features
from gpuselect.trees.training import tree_keys
from tests.samples import awkward_features, column, trees_of


@pytest.mark.parametrize(
    ("kind", "load"),
    [("Classifier", load_breast_cancer), ("Classifier", load_digits), ("Regressor", load_diabetes)],
)
def test_scores_are_within_noise_of_scikit_learns(kind, load):
    X, y = load(return_X_y=True)

    def score(module):
        forest = getattr(module, f"RandomForest{kind}")(100, random_state=0)
        return gs.cross_val_score(forest, X, y, cv=KFold(3, shuffle=True, random_state=0)).mean()

    assert score(gs) == pytest.approx(score(ensemble), abs=0.015)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_predictions_are_the_mean_of_the_leaves_that_apply_names(backend, n_classes):
    rng = np.random.default_rng(n_classes)
    X, y = awkward_features(rng, 60, 4), rng.integers(n_classes, size=40)
    forest = gs.RandomForestClassifier(4, max_depth=3, random_state=0).fit(backend.put(X[:40]), y)
    leaves = backend.predict(forest, X, "apply")
    expected = np.mean(
        [tree.value[leaves[:, i], 0] for i, tree in enumerate(trees_of(forest))], axis=0
    )
    assert_allclose(backend.predict(forest, X, "predict_proba"), expected, atol=1e-15)
    assert_allclose(np.exp(backend.predict(forest, X, "predict_log_proba")), expected, atol=1e-15)
    assert_allclose(
        np.mean([t.predict_proba(X) for t in forest.estimators_], axis=0), expected, atol=1e-15
    )
    importances = np.mean([tree.feature_importances_ for tree in forest.estimators_], axis=0)
    assert_allclose(forest.feature_importances_, importances)


def test_out_of_bag_predictions_come_from_the_trees_that_did_not_see_the_row(backend):
    X, y = column(range(16)), np.arange(16.0) ** 2
    forest = gs.RandomForestRegressor(25, oob_score=mean_absolute_error, random_state=0)
    forest.fit(backend.put(X), y)
    by_tree = np.array([tree.predict(X) for tree in forest.estimators_])
    expected = np.average(by_tree, axis=0, weights=by_tree != y)  # a full tree recalls its sample
    assert_allclose(forest.oob_prediction_, expected)
    assert forest.oob_score_ == pytest.approx(np.abs(expected - y).mean())


def test_out_of_bag_accuracy_matches_the_test_accuracy():
    X, y = load_digits(return_X_y=True)
    forest = gs.RandomForestClassifier(60, oob_score=True, random_state=0).fit(X[::2], y[::2])
    assert forest.oob_score_ == accuracy_score(y[::2], forest.oob_decision_function_.argmax(axis=1))
    assert forest.oob_score_ == pytest.approx(forest.score(X[1::2], y[1::2]), abs=0.025)
    assert not hasattr(forest.set_params(oob_score=False).fit(X, y), "oob_score_")


@pytest.mark.parametrize(
    ("max_samples", "weight", "n_draws"),
    [(None, 3, 40), (7, 3, 7), (0.5, 1, 20), (0.5, 3, 60), (2.0, 1, 80)],
)
def test_max_samples_sets_the_number_of_draws(max_samples, weight, n_draws):
    forest = gs.RandomForestRegressor(3, max_samples=max_samples)
    forest.fit(column(range(40)), range(40), np.full(40, weight))
    assert [tree.weighted_n_node_samples[0] for tree in trees_of(forest)] == [n_draws] * 3


def test_balanced_subsample_gives_each_class_an_equal_share_of_each_root(backend):
    y = np.repeat([0, 1, 2], [16, 8, 6])
    forest = gs.RandomForestClassifier(
        3, class_weight="balanced_subsample", max_depth=1, random_state=0
    )
    for tree in trees_of(forest.fit(backend.put(column(range(30))), y)):
        assert_allclose(tree.value[0, 0], 1 / 3)
        assert tree.weighted_n_node_samples[0] == pytest.approx(30)


@pytest.mark.parametrize("weights", [None, np.array([0, 1, 0, 0, 5, 0.25, 2, 0])])
def test_rows_are_drawn_by_weight(backend, weights):
    counts = backend.get(
        RowDraws(backend.device, 8, 500, weights).counts(tree_keys(0, range(20), 0))
    )
    chances = np.full(8, 1 / 8) if weights is None else weights / weights.sum()
    assert_array_equal(counts.sum(axis=1), 500)
    assert not counts[:, chances == 0].any()
    assert chisquare(counts.sum(axis=0)[chances > 0], 10_000 * chances[chances > 0]).pvalue > 0.001


def test_a_bootstrap_sample_leaves_out_a_share_of_one_over_e():
    counts = RowDraws(CPU, 10_000, 10_000, None).counts(tree_keys(1, range(20), 0))
    assert (counts == 0).mean() == pytest.approx(np.exp(-1), abs=0.003)
    assert np.abs(np.corrcoef(counts) - np.eye(20)).max() < 0.05


def test_feature_subsets_are_uniform():
    order, subsets = np.arange(6), Counter()
    with np.errstate(over="ignore"):
        for key in tree_keys(0, range(6000), 1):
            subsets[tuple(draw_feature(order, key, slot) for slot in range(3))] += 1
            return_features(order, 3)
            assert order.tolist() == [0, 1, 2, 3, 4, 5]
    assert len(subsets) == 6 * 5 * 4
    assert chisquare(list(subsets.values())).pvalue > 0.001


def test_the_streams_of_seeds_trees_and_nodes_do_not_overlap():
    keys = [np.concatenate([tree_keys(seed, range(50), 1) for seed in range(20)])]
    with np.errstate(over="ignore"):
        for _ in range(8):
            keys.append(np.concatenate([child_key(keys[-1], side) for side in (0, 1)]))
        keys += [tree_keys(seed, range(50), 0) for seed in range(20)]
        keys = np.concatenate(keys)
        later_draws = np.concatenate([child_key(keys, counter) for counter in range(2, 6)])
    everything = np.concatenate([keys, later_draws])
    assert len(np.unique(everything)) == len(everything)


def test_equal_columns_share_the_importance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    forest = gs.RandomForestRegressor(400, random_state=0).fit(
        np.c_[x, x, x], x + rng.normal(size=300)
    )
    assert_allclose(forest.feature_importances_, 1 / 3, atol=0.04)


def test_random_state_means_what_it_does_in_scikit_learn():
    X, y = load_diabetes(return_X_y=True)

    def predictions(state):
        return gs.RandomForestRegressor(3, random_state=state).fit(X, y).predict(X).tolist()

    assert predictions(1) == predictions(1) != predictions(2)
    assert predictions(None) != predictions(None)
    generator = np.random.RandomState(0)
    assert predictions(np.random.RandomState(0)) == predictions(generator) != predictions(generator)
