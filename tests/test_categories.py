"""Categorical columns: the subsets that are chosen, and the ways that labels come in."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuselect as gs
from tests.looping import loop_scores
from tests.oracle import split_impurity
from tests.samples import column, seeds, split_scores

LEARNERS = [
    gs.DecisionTreeRegressor(random_state=0),
    gs.RandomForestRegressor(10, random_state=0),
    gs.ExtraTreesRegressor(10, random_state=0),
    gs.BaggingRegressor(random_state=0),
    gs.AdaBoostRegressor(random_state=0),
    gs.HistGradientBoostingRegressor(min_samples_leaf=2),
]


def root_splitter(kind, criterion, n_classes):
    """A model, and a function that gives its first tree."""
    options = {"max_depth": 1, "categorical_features": [0]}
    if kind == "boosting":
        model = gs.HistGradientBoostingRegressor(max_iter=1, min_samples_leaf=1, **options)
        return model, lambda: model.estimators_[0][0]
    tree = (gs.DecisionTreeClassifier if n_classes else gs.DecisionTreeRegressor)(
        criterion=criterion, **options
    )
    if kind == "tree":
        return tree, lambda: tree
    model = gs.AdaBoostClassifier(tree, n_estimators=1)
    return model, lambda: model.estimators_[0]


@pytest.mark.parametrize("seed", seeds(6, 1))
@pytest.mark.parametrize(
    ("kind", "criterion", "n_classes"),
    [
        ("tree", "squared_error", 0), ("tree", "poisson", 0), ("tree", "gini", 2),
        ("tree", "entropy", 2), ("tree", "gini", 4), ("tree", "entropy", 3),
        ("stump", "gini", 2), ("stump", "gini", 4), ("boosting", "squared_error", 0),
    ],
)  # fmt: skip
def test_the_split_is_the_best_of_all_subsets(backend, seed, kind, criterion, n_classes):
    rng = np.random.default_rng(seed)
    codes, weights = rng.integers(9, size=150), rng.lognormal(size=150)
    y = rng.random(9)[codes] + rng.random(150)
    y = (2 * n_classes * y).astype(int) % n_classes if n_classes else y
    X = column(np.where(codes == 0, np.nan, codes * 7))
    model, first_tree = root_splitter(kind, criterion, n_classes)
    model.fit(backend.put(X), y, weights)
    subsets = (
        np.array([False, *rest])[codes] for rest in product([False, True], repeat=8) if any(rest)
    )
    best = min(split_impurity(criterion, y, weights, left) for left in subsets)
    assert_allclose(split_impurity(criterion, y, weights, first_tree().apply(X) == 1), best)


def test_many_classes_and_categories_try_each_class_against_the_rest():
    codes = np.arange(2000) % 200
    y = np.random.default_rng(0).integers(3, size=200)[codes]
    tree = gs.DecisionTreeClassifier(categorical_features=[0]).fit(column(codes), y)
    assert (tree.get_n_leaves(), tree.score(column(codes), y)) == (3, 1)


def shops(n_rows=300):
    rng = np.random.default_rng(0)
    sizes = pd.Categorical.from_codes(
        rng.integers(3, size=n_rows), ["small", "medium", "large"], ordered=True
    )
    frame = pd.DataFrame(
        {"x": rng.random(n_rows), "town": rng.choice(list("abcdef"), n_rows), "size": sizes}
    )
    frame.loc[::10, "town"] = None
    return frame, (3 * frame["town"].isin(["a", "d"]) + sizes.codes).to_numpy(float)


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
class TestEveryLearner:
    def test_text_and_categorical_dtypes_are_the_same(self, learner):
        X, y = shops()
        as_dtype = X.astype({"town": pd.CategoricalDtype(list("zfedcba"))})
        one, other = clone(learner).fit(X, y), clone(learner).fit(as_dtype, y)
        assert one.score(X, y) > 0.98
        assert_array_equal(one.is_categorical_, [False, True, True])
        assert_array_equal(one.predict(as_dtype), other.predict(X))

    def test_a_new_category_is_missing(self, learner):
        X, y = shops()
        X["size"] = X["size"].cat.set_categories(["small", "odd", "medium", "large"])
        model = clone(learner).fit(X, y)
        new = X.assign(town="elsewhere", size="odd")
        assert_array_equal(model.predict(new), model.predict(X.assign(town=None, size=None)))

    def test_a_category_that_only_held_out_rows_have_is_missing(self, learner):
        X, y = shops()
        X.loc[250:270, "town"], splits = "b2", [(np.arange(250), np.arange(250, 300))]
        search = gs.GridSearchCV(learner, {}, cv=splits).fit(X, y)
        assert_allclose(
            search.best_score_, clone(learner).fit(X[:250], y[:250]).score(X[250:], y[250:])
        )


def test_ordered_categories_are_split_in_their_order():
    X, _ = shops()
    tree = gs.DecisionTreeClassifier().fit(X[["size"]], X["size"] == "medium")
    assert tree.get_n_leaves() == 3
    assert "size <= small" in tree.to_text()


@pytest.mark.parametrize("named", [[1], ["town"], [False, True]])
def test_columns_are_named_in_three_ways(named):
    X, y = shops()
    X = X[["x"]].assign(town=X["town"].map(dict(zip("abcdef", [5, -1, 7, 2.5, 9, 0], strict=True))))
    assert (
        gs.DecisionTreeRegressor(max_depth=1, categorical_features=named)
        .fit(X, y // 3)
        .score(X, y // 3)
        == 1
    )


def test_an_array_of_objects_and_a_polars_frame_are_read_as_pandas_is():
    import polars

    X, y = shops()
    tree = gs.DecisionTreeRegressor(max_depth=3, random_state=0)
    expected = clone(tree).fit(X, y).predict(X)
    towns = [town if isinstance(town, str) else None for town in X["town"]]
    frame = polars.DataFrame({"x": X["x"].tolist(), "town": towns, "size": X["size"].tolist()})
    frame = frame.cast(
        {"town": polars.Categorical, "size": polars.Enum(["small", "medium", "large"])}
    )
    assert_array_equal(clone(tree).fit(frame, y).predict(frame), expected)
    objects = X.to_numpy(object)
    assert_allclose(
        tree.set_params(categorical_features=[1, 2]).fit(objects, y).predict(objects), expected
    )


def test_a_pipeline_passes_categories_through():
    X, y = shops()
    scale = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough").set_output(
        transform="pandas"
    )
    pipeline, splits = make_pipeline(scale, LEARNERS[-1]), [(np.arange(200), np.arange(200, 300))]
    search = gs.GridSearchCV(pipeline, {}, cv=splits).fit(X, y)
    assert search.plan_.batched
    assert_allclose(
        search.best_score_, clone(pipeline).fit(X[:200], y[:200]).score(X[200:], y[200:])
    )


def test_a_grid_over_the_categorical_columns_reads_each_its_own_way():
    X, y = column(np.arange(60) % 6), np.arange(60) % 2
    tree, splits = gs.DecisionTreeClassifier(max_depth=1), [(np.arange(30), np.arange(30, 60))]
    search = gs.GridSearchCV(tree, {"categorical_features": [None, [0]]}, cv=splits).fit(X, y)
    expected = loop_scores(tree, search.cv_results_["params"], X, y, None, splits, "accuracy")
    assert_array_equal(split_scores(search), expected)
    assert expected[0] < expected[1] == 1


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"categorical_features": ["twon"]}, "twon"),
        ({"categorical_features": [7]}, "categorical_features"),
        ({"categorical_features": [0, 1, 2]}, "'x' has 300 categories"),
        ({"monotonic_cst": {"town": 1}}, "'town' cannot be monotonic"),
        ({"categorical_features": None}, "could not convert"),
    ],
)
def test_bad_columns_are_named(params, cause):
    with pytest.raises(ValueError, match=cause):
        gs.DecisionTreeRegressor(**params).fit(*shops())
