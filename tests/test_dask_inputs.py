"""Dask collections are checked, split and refused without gathering their rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, FitFailedWarning
from sklearn.metrics import f1_score, make_scorer, mean_pinball_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuselect as gs
from gpuselect.backend.device import CPU
from gpuselect.backend.resources import open_resources
from gpuselect.learner import read_dataset
from gpuselect.rows.folds import reads_groups, spread_splits
from gpuselect.rows.reading import read_spread
from tests.partitioned import assert_same_scores, cut, da

pd = pytest.importorskip("pandas")
dd = pytest.importorskip("dask.dataframe")

_rng = np.random.default_rng(0)
X = _rng.normal(size=(203, 3))
Y = X @ [1, 2, 3] + _rng.normal(size=203)
LABELS = np.r_[[7] * 30, _rng.choice([7, -5, 40], 173)]  # they first occur out of order
GROUPS = _rng.choice(list("abcdefghi"), 203)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=Y)

SPLITTERS = [
    ms.KFold(4),
    ms.KFold(3, shuffle=True, random_state=0),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.StratifiedKFold(7),
    ms.StratifiedKFold(3, shuffle=True, random_state=0),
    ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.ShuffleSplit(2, train_size=0.5, random_state=0),
    ms.StratifiedShuffleSplit(2, train_size=0.5, random_state=0),
    ms.TimeSeriesSplit(3),
    ms.TimeSeriesSplit(3, max_train_size=120, test_size=30, gap=5),
    ms.PredefinedSplit(np.arange(203) % 4 - 1),
    ms.GroupKFold(3),
    ms.GroupKFold(3, shuffle=True, random_state=0),
    ms.GroupShuffleSplit(2, random_state=0),
    ms.LeaveOneGroupOut(),
    ms.StratifiedGroupKFold(3),
    gs.Bootstrap(3, random_state=0),
    gs.Bootstrap(3, stratify=True, random_state=0),
    ms.check_cv([([200, 5, 5, 100], [7, 3])]),
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
def test_folds_equal_the_splitters_own_row_for_row(cv):
    groups = GROUPS if reads_groups(cv) else None
    spread_groups = None if groups is None else cut(groups, 1, 2)
    data = read_spread(gs.RidgeClassifier(), cut(X), cut(LABELS, 1, 1), None, spread_groups)
    targets = data.targets.gather()
    with open_resources(CPU, 1) as resources:
        splits = list(spread_splits(cv, data, resources))
    for split, wanted in zip(splits, cv.split(X, LABELS, groups), strict=True):
        for rows, expected in zip(split[1:], wanted, strict=True):
            found = np.full(len(rows), -1)
            for first, share, own in zip(data.starts, rows.shares, targets, strict=False):
                found[share.positions(own)] = first + share.rows(own)
            assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "cv", [SPLITTERS[i] for i in (4, 6, 14, 16)], ids=lambda cv: type(cv).__name__
)
def test_listed_folds_score_as_they_do_locally(cv):
    groups, model = GROUPS if reads_groups(cv) else None, gs.RidgeClassifier()
    found = gs.cross_val_score(model, cut(X), cut(LABELS, 1, 1), cv=cv, groups=groups)
    assert_allclose(found, gs.cross_val_score(model, X, LABELS, cv=cv, groups=groups))


@pytest.mark.parametrize(
    "make_y",
    [
        lambda frame: frame["y"],
        lambda frame: dd.from_pandas(FRAME["y"][FRAME["a"] > -1], npartitions=7),
        lambda frame: FRAME["y"][FRAME["a"] > -1],
        lambda frame: FRAME["y"][FRAME["a"] > -1].tolist(),
        lambda frame: frame["y"].to_dask_array(),
    ],
    ids=["column", "other partitions", "pandas", "list", "unknown chunks"],
)
def test_a_filtered_frame_with_any_y(make_y):
    frame, local = dd.from_pandas(FRAME, npartitions=4), FRAME[FRAME["a"] > -1]
    frame, names = frame[frame["a"] > -1], ["a", "b", "c"]
    model = gs.Ridge().fit(frame[names], make_y(frame))
    assert_allclose(model.coef_, gs.Ridge().fit(local[names], local["y"]).coef_)
    assert_array_equal(model.feature_names_in_, names)
    assert_allclose(model.predict(frame[names]).compute(), model.predict(local[names]))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[names[::-1]])


def test_columns_of_a_shuffled_frame_stay_together_or_are_refused():
    frame = dd.from_pandas(FRAME.assign(key=np.arange(203) % 9), npartitions=4)
    frame = frame.shuffle("key", shuffle_method="tasks")
    model = gs.Ridge().fit(frame[["a", "b", "c"]], frame["y"])
    assert_allclose(model.coef_, gs.Ridge().fit(X, Y).coef_)
    restless = frame.map_partitions(lambda part: part.sample(frac=1), meta=frame._meta)
    with pytest.raises(ValueError, match=r"changed between two passes.*persist"):
        gs.Ridge().fit(restless[["a", "b", "c"]], restless["y"])


def test_categories_are_those_of_all_the_partitions():
    table = pd.DataFrame(
        {
            "text": ["b"] * 3 + [None] * 3 + ["a", "c", "b"],
            "digits at first": ["1", "2", "1"] * 2 + ["x", "1", "2"],
            "ordered": pd.Categorical(list("lhlhlhlhl"), ["l", "h"], ordered=True),
            "number": [1, 2, 3, 4, 5, 6, 7, 8, np.nan],
        }
    )
    model, y = gs.DecisionTreeRegressor(), np.arange(9.0)
    spread = read_spread(model, dd.from_pandas(table, npartitions=3), y, None)
    local = read_dataset(model, table, y, None)
    assert spread.coding == local.coding != {}
    assert_array_equal(np.concatenate(spread.features.gather()), local.X)


def _spoilt(array, value):
    array = array.astype(type(value))
    array[-1] = value
    return array


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (gs.Ridge(), (_spoilt(X, np.nan), Y), "Input X contains NaN"),
        (gs.Ridge(), (_spoilt(X, np.inf), Y), "Input X contains infinity"),
        (gs.Ridge(), (X, _spoilt(Y, np.nan)), "Input y contains NaN"),
        (gs.Ridge(), (X, Y[:-1]), "inconsistent numbers of samples"),
        (gs.Ridge(), (X[:, 0], Y), "Expected 2D array"),
        (gs.Ridge(), (X, None), "requires y to be passed"),
        (gs.Ridge(), (X, Y, _spoilt(Y**2, -1.0)), "Negative values"),
        (gs.Ridge(), (X, Y, 0 * Y), "at least one non-zero"),
        (gs.Ridge(), (X * 1e200, Y), "overflow"),
        (gs.LogisticRegression(), (X, _spoilt(LABELS, 0.5)), "Unknown label type"),
        (gs.LogisticRegression(), (X, 0 * LABELS), "only one class"),
        (gs.LogisticRegression(), (X, np.c_[LABELS, LABELS]), "Several outputs"),
    ],
)
def test_bad_input_gets_the_local_error(model, arguments, message):
    for given in (arguments, [None if array is None else cut(array) for array in arguments]):
        with pytest.raises(ValueError, match=message):
            model.fit(*given)
    assert not hasattr(model, "n_features_in_")


def test_a_column_of_classes_gets_one_warning():
    with pytest.warns(DataConversionWarning) as caught:
        gs.RidgeClassifier().fit(cut(X), cut(LABELS[:, None]))
    assert len(caught) == 1


def test_a_fold_without_weight_fails_alone():
    params, cv = {"sample_weight": np.arange(203) >= 150}, ms.TimeSeriesSplit(4)
    with pytest.warns(FitFailedWarning, match="3 fits failed"):
        found = gs.cross_val_score(gs.Ridge(), cut(X), Y, cv=cv, params=params)
    with pytest.warns(FitFailedWarning):
        assert_allclose(found, gs.cross_val_score(gs.Ridge(), X, Y, cv=cv, params=params))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "y",
    [np.r_[np.arange(100) % 2, [0] * 103], np.r_[2, np.arange(202) % 2], 2 + (Y > 0)],
    ids=["the test rows lack a class", "a third class is rare", "no class is 1"],
)
def test_odd_folds_get_scikit_learns_own_score_or_error(y):
    scoring = ["f1", "roc_auc", "average_precision", "neg_brier_score", "neg_log_loss"]
    options = {"cv": [(np.arange(100), np.arange(100, 203))], "scoring": scoring}
    found, wanted = (
        gs.cross_validate(gs.LogisticRegression(tol=1e-9), rows, y, **options)
        for rows in (cut(X), X)
    )
    for name in scoring:
        assert_allclose(found[f"test_{name}"], wanted[f"test_{name}"], 1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        (gs.Ridge(), Y, "neg_median_absolute_error"),
        (gs.Ridge(), Y, make_scorer(mean_pinball_loss, alpha=0.9)),
        (gs.LogisticRegression(tol=1e-9), LABELS, "top_k_accuracy"),
        (gs.RidgeClassifier(), np.where(Y > 0, "y", "n"), make_scorer(f1_score, pos_label="n")),
    ],
)
def test_scorers_that_no_sums_give_equal_the_local_ones(model, y, scoring):
    local, weights = gs.GridSearchCV(model, {"alpha": [1, 99]}, scoring=scoring, cv=2), Y**2
    spread = clone(local).fit(cut(X), cut(y, 1, 1), sample_weight=weights)
    assert_same_scores(spread, local.fit(X, y, sample_weight=weights))
    assert spread.score(cut(X), y) == pytest.approx(local.score(X, y))


def test_a_score_is_of_the_classes_that_predict_gives():
    model = gs.BaggingClassifier(gs.RidgeClassifier(), 2, random_state=0).fit(X, LABELS == 7)
    assert model.score(cut(X), LABELS == 7) == pytest.approx(model.score(X, LABELS == 7))
    model, unseen = gs.RidgeClassifier().fit(X, LABELS), np.where(Y > 2, 0, LABELS)
    assert model.score(cut(X), unseen) == pytest.approx(model.score(X, unseen))


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "string"])
def test_labels_in_other_partitions_keep_their_type(dtype):
    y = pd.Series(Y > 0).astype(dtype)
    found = gs.RidgeClassifier().fit(cut(X), dd.from_pandas(y, npartitions=3)).classes_
    assert_array_equal(found, gs.RidgeClassifier().fit(X, y).classes_, strict=True)


def test_rankings_take_turns_under_a_small_budget(monkeypatch):
    grid, y = {"alpha": np.logspace(0, 3, 12)}, Y > 0
    local = gs.GridSearchCV(gs.RidgeClassifier(), grid, scoring="roc_auc", cv=2).fit(X, y)
    monkeypatch.setenv("GPUSELECT_MEMORY", "32KB")
    assert_same_scores(clone(local).fit(cut(X), y), local)
    monkeypatch.setenv("GPUSELECT_MEMORY", "12KB")
    with pytest.raises(MemoryError, match=r"102 rows on one worker.*roc_auc"):
        clone(local).fit(cut(X), y)


def test_a_validation_curve_equals_the_local_one():
    options = {"param_name": "alpha", "param_range": [1, 100], "cv": 2}
    found = gs.validation_curve(gs.Ridge(), cut(X), cut(Y), **options)
    assert_allclose(found, gs.validation_curve(gs.Ridge(), X, Y, **options))


def test_a_checkpoint_resumes_and_knows_its_data(tmp_path):
    cv = ms.KFold(3, shuffle=True)
    search = gs.GridSearchCV(gs.Ridge(), {"alpha": [1, 9]}, cv=cv, checkpoint=tmp_path / "scores")
    first = search.fit(cut(X), cut(Y)).cv_results_["mean_test_score"]
    assert_array_equal(search.fit(cut(X), cut(Y)).cv_results_["mean_test_score"], first)
    assert search.plan_.n_resumed == 6
    with pytest.raises(ValueError, match="differs in its X"):
        search.fit(cut(_spoilt(X, 9.0)), cut(Y))


def test_searches_of_the_same_partitions_can_be_compared():
    searches = [
        gs.GridSearchCV(m, {"alpha": [0.1, 1]}).fit(cut(X), Y) for m in (gs.Ridge(), gs.Lasso())
    ]
    assert len(gs.compare(searches).rows) == 2


def _never(block):
    raise AssertionError("a partition was computed")


def _scored(model=None, **options):
    return lambda X, y: gs.cross_validate(model or gs.Ridge(), X, y, **options)


def reads_rows(model, X, y):
    return X.sum()


REFUSED = {
    "LeaveOneOut": _scored(cv=ms.LeaveOneOut()),
    "StratifiedKFold": _scored(cv=ms.StratifiedKFold()),
    "Bootstrap": _scored(cv=gs.Bootstrap(), groups=GROUPS),
    "oob": _scored(cv="oob"),
    "reads_rows": _scored(scoring=reads_rows),
    "return_indices": _scored(return_indices=True),
    "HuberRegressor": _scored(linear_model.HuberRegressor()),
    "Pipeline": _scored(make_pipeline(StandardScaler(), gs.Ridge())),
    "GridSearchCV": _scored(gs.GridSearchCV(gs.Ridge(), {})),
    "RidgeCV": gs.RidgeCV().fit,
    "LassoCV": gs.LassoCV().fit,
    "LogisticRegressionCV": gs.LogisticRegressionCV().fit,
    "DecisionTreeRegressor": lambda rows, _: gs.DecisionTreeRegressor().fit(X, Y).apply(rows),
    "local X": lambda _, y: gs.Ridge().fit(X, y),
    "cross_val_predict": lambda X, y: gs.cross_val_predict(gs.Ridge(), X, y),
    "learning_curve": lambda X, y: gs.learning_curve(gs.Ridge(), X, y),
    "bootstrap_score": lambda X, y: gs.bootstrap_score(gs.Ridge(), X, y),
    "bootstrap_metric": lambda _, y: gs.bootstrap_metric(y, y, "r2"),
    "compare": lambda X, y: gs.compare([gs.Ridge(), gs.Lasso()], X, y),
    "select": gs.select,
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_would_gather_is_refused_by_name_before_any_pass(name):
    unread = (cut(array).map_blocks(_never, meta=array[:0]) for array in (X, Y))
    with pytest.raises(gs.NotSupportedError, match=name):
        REFUSED[name](*unread)


def test_predictions_wait_and_keep_the_model_that_made_them():
    model = gs.Ridge().fit(X, Y)
    assert model.predict(cut(X).map_blocks(_never, meta=X[:0])).shape == (203,)
    wanted, lazy = model.predict(X), model.predict(da.from_array(X, chunks=(50, 2)))
    model.fit(X, -Y)
    assert_allclose(lazy.compute(), wanted)
