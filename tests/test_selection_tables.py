"""How `select` reads a table: its columns, target and traps."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import get_scorer, get_scorer_names

from gpuselect.selection.cells import Table
from gpuselect.selection.features import layout_of, read_matrix
from gpuselect.selection.preparation import MOST_NUMBERS, Preparation
from gpuselect.selection.problem import read_problem
from gpuselect.selection.scoring import task_for
from gpuselect.selection.target import read_target

N = 200
RNG = np.random.default_rng(0)
NOISE, CLASSES = RNG.normal(size=N), RNG.integers(2, size=N)
DAYS = [date(2020, 1, 1) + timedelta(int(days)) for days in RNG.integers(900, size=N)]


def read(X, y=CLASSES, groups=None, task="auto", types=None):
    return read_problem(X, y, groups, task, types or {})


def beside_noise(values, name="it", library=pd):
    return library.DataFrame({name: values, "noise": NOISE[: len(values)]})


def found(problem, kind):
    return [finding for finding in problem.findings if finding.kind == kind]


KINDS = {
    "floats": (NOISE.tolist(), "number"),
    "distinct incomes": (RNG.choice(3000, N, replace=False).tolist(), "number"),
    "years": (list(range(1825, 1825 + N)), "number"),
    "numbers as text": (["1.5", "?", "2", "NA"] * 50, "number"),
    "money as text": ([f"${3000 * one:,.2f}" for one in NOISE], "number"),
    "two currencies": (["$5", "€5"] * 100, "category"),
    "codes with leading zeros": (["01234", "90210"] * 100, "category"),
    "numbers too long for a float": ([10**17 + i % 3 for i in range(N)], "category"),
    "distinct nanoseconds": ([10**18 + int(one * 10**15) for one in NOISE], "number"),
    "times of day": ([time(i % 24, 30) for i in range(N)], "number"),
    "durations": ([timedelta(hours=i % 9) for i in range(N)], "number"),
    "booleans": ([True, False, None, True] * 50, "boolean"),
    "labels": (["a", "None", None, "b"] * 50, "category"),
    "ranges": (["10-14", "15-19"] * 100, "category"),
    "codes": ([f"c{i % 90}" for i in range(N)], "category"),
    "sentences": ([f"word{i} and more" for i in range(N)], "text"),
    "dates": (DAYS, "date"),
    "zoned times": ([datetime.combine(day, time(9), UTC) for day in DAYS], "date"),
    "ISO text": ([str(day) for day in DAYS], "date"),
    "day-first text": ([day.strftime("%d/%m/%Y") for day in DAYS], "date"),
    "dates as numbers": ([int(day.strftime("%Y%m%d")) for day in DAYS], "date"),
    "a counter": (list(range(1, N + 1)), "id"),
    "a shuffled counter": ((5000 + RNG.permutation(N)).tolist(), "id"),
    "unique codes": ([f"r{i}" for i in range(N)], "id"),
    "one value": ([3] * N, "constant"),
    "no values": ([None] * N, "empty"),
    "infinities": ([np.inf, -np.inf] * 100, "empty"),
}


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("case", KINDS)
def test_a_columns_kind_is_inferred_and_new_rows_are_read_alike(case, library):
    values, kind = KINDS[case]
    frame = beside_noise(values, library=library)
    problem = read(frame)
    assert problem.columns[0].kind == kind
    again, first = (
        sparse.csr_array(matrix).toarray()[:, : 10**5]
        for matrix in (read_matrix(problem.columns, Table(frame[:3]), True), problem.X[:3])
    )
    np.testing.assert_array_equal(again, first)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["$1,234.50", "-$7", "unknown"], [1234.5, -7, np.nan]),
        (["1.234,5 €", "0,25 €"], [1234.5, 0.25]),
        (["12.5%", "50 %"], [0.125, 0.5]),
        (["9:30", "10:00"], [34_200, 36_000]),
        (["1970-01-02 00:00:05 UTC", "0000-00-00"], [86_405, np.nan]),
        (["1/2/1970", "1/1/1970 0:01", "1/1/1970 12:01 AM"], [86_400, 60, 60]),
        (["Jan 1 1970 1:00PM", "Jan 1 1970, 12:00:01 pm"], [46_800, 43_201]),
        (["02.01.70", "01.02.70"], [86_400, 31 * 86_400]),
        (["1970年1月2日", "1970年1月1日"], [86_400, 0]),
        (["Jan 1970", "Feb 1970"], [0, 31 * 86_400]),
    ],
)
def test_amounts_and_times_are_read_as_they_are_written(values, expected):
    problem = read(beside_noise((values * N)[:N]))
    np.testing.assert_array_equal(problem.X[: len(values), 0], expected)


def test_measurements_with_a_word_among_them_are_not_taken_for_ids():
    with pytest.raises(ValueError, match="'it' has '<5' among numbers"):
        read(beside_noise(["<5", *map(str, NOISE[1:])]))


def test_groups_too_long_for_a_float_stay_apart():
    groups = read(NOISE[:, None], groups=10**18 + np.arange(N) // 4).groups
    np.testing.assert_array_equal(groups, np.arange(N) // 4)


def test_a_target_of_money_holds_quantities():
    target = read_target([f"${1000 + i:,}.50" for i in range(N)], "auto")
    np.testing.assert_array_equal(target.y, 1000.5 + np.arange(N))


def test_a_scorer_tells_the_task():
    modules = {"_regression": "regression", "_classification": "classification"}
    for name in get_scorer_names():
        if task := modules.get(get_scorer(name)._score_func.__module__.rpartition(".")[2]):
            assert task_for(name, "auto") == task
    assert task_for("roc_auc", "auto") == "classification"
    assert task_for(len, "auto") == "auto"
    with pytest.raises(ValueError, match="'roc_auc' is for classification"):
        task_for("roc_auc", "regression")


def test_a_word_among_declared_classes_is_a_class():
    target = read_target(["None", "1", "2", "NA"] * 5, "classification")
    assert target.y.tolist() == ["None", "1", "2"] * 5
    assert len(read_target(["true", "false", "unknown"] * 5, "auto").classes) == 3


def test_a_date_gives_the_same_features_however_it_is_held():
    forms = DAYS, pd.to_datetime(DAYS), [day.strftime("%d.%m.%Y") for day in DAYS]
    expected = np.array([[day.month - 1, (day.weekday() + 4) % 7, day.day - 1] for day in DAYS])
    numbered = [int(day.strftime("%Y%m%d")) for day in DAYS]
    seconds = [86_400 * (day - date(1970, 1, 1)).days for day in DAYS]
    for values in *forms, numbered, seconds:
        np.testing.assert_array_equal(read(beside_noise(values, "time")).X[:, 1:4], expected)


@pytest.mark.parametrize(
    ("name", "kind"),
    [*((n, "id") for n in ("PID", "userId", "row.names", "编号")), ("lipid", "number")],
)
def test_a_name_marks_distinct_whole_numbers_as_ids(name, kind):
    values = np.random.default_rng(1).choice(10**9, N, replace=False)
    assert read(beside_noise(values, name)).columns[0].kind == kind


def test_ids_are_found_in_a_table_that_holds_each_row_twice():
    once = beside_noise(np.arange(N), "id")
    problem = read(pd.concat([once, once]), np.tile(CLASSES, 2))
    assert problem.columns[0].kind == "id"
    assert found(problem, "duplicates")[0].n_rows == N


def test_a_counter_is_a_feature_if_it_is_alone_or_declared():
    assert read(np.arange(N)[:, None]).columns[0].kind == "number"
    assert read(beside_noise(np.arange(N)), types={"it": "number"}).columns[0].kind == "number"


def test_an_id_that_rows_share_suggests_groups():
    frame = beside_noise(np.arange(N) // 4, "patient_id")
    assert found(read(frame), "groups")[0].columns == ("patient_id",)
    grouped = read(frame, groups="patient_id")
    assert not found(grouped, "groups")
    assert not grouped.columns[0].is_used


def test_names_that_repeat_or_are_not_text_are_made_distinct():
    frame = pd.DataFrame(
        np.column_stack([NOISE, NOISE**2, NOISE**3, CLASSES]), columns=[0, 0, 1, 7]
    )
    assert [column.name for column in read(frame, 7).columns] == ["0 #1", "0 #2", "1"]


def test_masked_values_are_missing():
    problem = read(np.ma.masked_greater(NOISE[:, None], 1), np.ma.array(CLASSES, mask=NOISE < -1))
    np.testing.assert_array_equal(problem.X[:, 0], np.where(NOISE > 1, np.nan, NOISE)[NOISE >= -1])


def test_a_code_that_lost_its_zeros_is_matched_if_only_one_fits():
    columns = read(beside_noise(["00", "007", "01", "001"] * 50)).columns
    codes = read_matrix(columns, Table(beside_noise([0, 7, 1])), True)[:, 0]
    np.testing.assert_array_equal(codes, [0, 2, np.nan])


def test_a_category_of_numbers_matches_them_as_integers_floats_or_text():
    columns = read(beside_noise(pd.Categorical([10, 20] * 100))).columns
    for values in [20, 10, 30], [20.0, 10.0, np.nan], ["20", "10", "new"]:
        codes = read_matrix(columns, Table(beside_noise(values)), True)[:, 0]
        np.testing.assert_array_equal(codes, [1, 0, np.nan])


@pytest.mark.parametrize(
    ("y", "has_classes"),
    [
        (np.tile([0.0, 1.0], 20), True),
        (np.tile([1, 2, 3, 5, 6, 7], 9), True),
        (np.tile(np.arange(26), 10), True),
        (pd.Categorical(np.arange(90) % 30 * 7), True),
        (np.repeat(np.arange(3, 10), [2, 16, 145, 219, 88, 17, 1]), False),
        (np.repeat([0, 1, 2, 3, 4, 5, 7], [70, 75, 35, 13, 4, 1, 2]), False),
        (np.repeat(np.arange(8), [300, 90, 30, 12, 3, 5, 1, 1]), False),
        (np.repeat([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29]), True),
        (np.repeat(np.arange(1, 7), [112, 61, 72, 49, 52, 20]), True),
        (np.repeat(np.arange(6), [3, 8, 5, 6, 6, 2]), True),
        (np.arange(16) * 100, False),
        (np.tile([0.5, 1.5, 2.5], 9), False),
        (NOISE.astype(str), False),
    ],
)
def test_classes_are_told_from_quantities(y, has_classes):
    y = pd.Series(y)
    assert read_target(y, "auto").has_classes == has_classes


@pytest.mark.parametrize(
    "labels", [[True, False], [" >50K", " <=50K"], [-5, 40], ["01", "02"], ["是", "否"]]
)
def test_labels_keep_their_type_and_spelling_and_missing_ones_are_dropped(labels):
    for y in [*labels * 5, None], pd.Series([*labels * 5, None]), pl.Series([*labels * 5, None]):
        target = read_target(y, "auto")
        assert list(map(repr, target.y.tolist())) == list(map(repr, labels * 5))
        assert target.rows.tolist() == list(range(10))


def test_leaks_are_named_worst_first_and_honest_columns_are_not():
    rng = np.random.default_rng(1)
    y = np.sort(rng.integers(2, size=1000))
    frame = pd.DataFrame(
        {
            "honest": y + rng.normal(size=1000),
            "few values": rng.integers(3, size=1000),
            "gaps": np.where(rng.random(1000) < 0.3, np.nan, 1.0),
            "body": np.where((y == 0) & (rng.random(1000) < 0.2), rng.random(1000), np.nan),
            "boat": np.where((y == 1) ^ (rng.random(1000) < 0.02), "a", None),
        }
    )
    assert [leak.columns for leak in found(read(frame, y), "leak")] == [("boat",), ("body",)]


@pytest.mark.parametrize("y", [np.exp(3 * NOISE), NOISE > 1.5])
def test_a_leak_is_found_through_a_transform_and_for_a_rare_class(y):
    frame = pd.DataFrame({"it": NOISE, "other": NOISE[::-1]})
    assert [leak.columns for leak in found(read(frame, y), "leak")] == [("it",)]


def test_rows_of_a_few_possible_values_are_not_held_together():
    X = np.random.default_rng(1).integers(2, size=(N, 2))
    assert len(np.unique(read(X).origins)) == N


def test_copies_are_found_in_a_wide_sparse_matrix():
    once = sparse.random_array((N // 2, 500), density=0.05, rng=0)
    assert read(sparse.vstack([once, once])).origins.tolist() == list(range(N // 2)) * 2


def prepared(problem, standardise=False):
    preparation = Preparation(layout_of(problem.columns), True, standardise, False, 0)
    return preparation, preparation.fit_transform(problem.X, problem.target.y)


def test_a_rows_own_target_does_not_shape_the_mean_of_its_label():
    _, X = prepared(read(beside_noise([f"c{i // 2}" for i in range(N)])))
    assert abs(np.corrcoef(X[:, -1], CLASSES)[0, 1]) < 0.3


def test_standardising_equals_imputing_scaling_and_one_hot():
    numbers = np.where(np.arange(N) % 5, 1e9 + NOISE, np.nan)
    frame = pd.DataFrame({"x": numbers, "label": ["a", "b"] * 100})
    scaled = ((frame.x - frame.x.mean()) / frame.x.std(ddof=0)).fillna(0)
    expected = np.column_stack([scaled, frame.x.isna(), pd.get_dummies(frame.label)])
    np.testing.assert_allclose(prepared(read(frame), True)[1], expected, atol=1e-6)


def test_trees_get_the_most_relevant_of_very_many_columns():
    X = np.random.default_rng(1).normal(size=(N, MOST_NUMBERS + 500))
    X[:, -1] += CLASSES
    kept = prepared(read(X))[1]
    assert kept.shape[1] == MOST_NUMBERS
    np.testing.assert_array_equal(kept[:, -1], X[:, -1])
