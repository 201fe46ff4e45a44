"""`select`, from a table to a chosen model."""

import json
import pickle
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gpuselect as gs
from gpuselect import select
from gpuselect.selection import effort, trials

NEAREST = {"nearest": KNeighborsClassifier(1)}
LINEAR = {"candidates": ["logistic"], "random_state": 0}


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    plan, spend = rng.choice(["basic", "plus", "<b>max</b>"], n_rows), rng.normal(size=n_rows)
    is_angry = rng.random(n_rows) < 0.4
    odds = 2 * spend + 2 * (plan == "plus") + 3 * is_angry - 2 + rng.logistic(size=n_rows)
    return pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "plan": plan,
            "spend": np.where(rng.random(n_rows) < 0.1, np.nan, spend),
            "<i>joined</i>": pd.Timestamp("2020") + pd.to_timedelta(rng.random(n_rows) * 900, "D"),
            "note": [f"{'angry' if a else 'calm'} call {i}" for i, a in enumerate(is_angry)],
            "town": [f"t{town}" for town in rng.integers(90, size=n_rows)],
            "left": np.where(odds > 0, "yes", "no"),
        }
    )


def numbers(n_rows=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (X[:, 0] + 0.5 * rng.normal(size=n_rows) > 0).astype(int)


def kinds(selection):
    return [finding.kind for finding in selection.findings_]


@pytest.fixture(scope="module")
def table():
    frame = customers(300, 0)
    frame.loc[[3, 7], "left"] = None
    return frame


@pytest.fixture(scope="module")
def chosen(table):
    return select(table, "left", random_state=0)


def test_it_learns_from_a_raw_table_and_its_interval_holds_the_score_on_new_rows(chosen):
    new = customers(2000, 1)
    auc = metrics.roc_auc_score(new.left, chosen.predict_proba(new)[:, 1])
    assert auc > 0.82
    assert chosen.interval_.low < auc < chosen.interval_.high
    assert chosen.score(new) == pytest.approx(auc)
    assert metrics.get_scorer("accuracy")(chosen, new, new.left) > 0.72
    assert chosen.classes_.tolist() == ["no", "yes"]


def test_every_family_is_compared_with_the_baseline(chosen):
    names = {"baseline", "logistic", "boosting", "extra trees", "random forest", "AdaBoost"}
    assert set(chosen.cv_results_) == {row.name for row in chosen.comparison_} == names
    assert chosen.comparison_["baseline"].mean == 0.5
    results = chosen.cv_results_[chosen.best_name_]
    assert results["params"][results["mean_test_score"].argmax()] == chosen.best_params_
    assert "param_C" in chosen.cv_results_["logistic"]


def test_the_report_has_its_warnings_first_and_names_stay_text(chosen):
    assert kinds(chosen) == ["date", "id", "no_target"]
    assert (chosen.findings_[2].n_rows, chosen.n_rows_) == (2, 298)
    assert repr(chosen).startswith("Warning: There are dates in '<i>joined</i>'")
    assert "<i>" not in chosen._repr_html_()
    assert "&lt;i&gt;joined" in chosen._repr_html_()
    report = chosen.to_dict()
    assert json.loads(json.dumps(report, allow_nan=False)) == report


def test_held_out_predictions_line_up_with_the_table(chosen, table):
    rows, y_true, y_pred, y_proba = chosen.held_out_
    assert rows.tolist() == table.left.dropna().index.tolist()
    assert y_true.tolist() == table.left.dropna().tolist()
    assert (y_pred == chosen.classes_[y_proba.argmax(axis=1)]).all()
    auc = metrics.roc_auc_score(y_true, y_proba[:, 1])
    assert auc == pytest.approx(chosen.comparison_.rows[0].mean, abs=0.02)


def test_new_rows_may_come_in_another_shape(chosen):
    new = customers(5, 2)
    expected = chosen.predict_proba(new)
    shuffled = new.drop(columns=["id", "left"]).iloc[:, ::-1].assign(extra=1)
    as_text = shuffled.astype({"<i>joined</i>": str, "spend": str})
    for X in shuffled, pl.from_pandas(shuffled), pl.from_pandas(shuffled).lazy(), as_text:
        np.testing.assert_allclose(chosen.predict_proba(X), expected, atol=1e-9)
    assert np.isfinite(chosen.predict_proba(new.assign(plan="new", town="new", note=None))).all()
    assert chosen.predict_proba(new[:0]).shape == (0, 2)
    with pytest.raises(ValueError, match="lacks columns that the model needs: 'plan'"):
        chosen.predict(new.drop(columns="plan"))
    with pytest.raises(ValueError, match=r"'spend' must hold numbers.*'lots'"):
        chosen.predict(new.assign(spend="lots"))


@pytest.mark.parametrize("family", ["logistic", "boosting"])
def test_it_is_saved_and_loaded_even_if_a_function_scored_it(family, table, tmp_path):
    scoring = lambda model, X, y: model.score(X, y)  # noqa: E731
    chosen = select(table, "left", scoring=scoring, candidates=[family], cv=2, random_state=0)
    assert chosen.score(table) > 0.75
    assert kinds(chosen)[0] == "date"  # a number of folds is still a split at random
    gs.save(chosen, tmp_path / "model")
    for loaded in gs.load(tmp_path / "model"), pickle.loads(pickle.dumps(chosen)):
        np.testing.assert_array_equal(loaded.predict_proba(table), chosen.predict_proba(table))
        assert repr(loaded) == repr(chosen)
        with pytest.raises(ValueError, match="not saved"):
            loaded.score(table)


def test_one_seed_gives_one_model_from_a_tiny_table_of_quantities():
    X, _ = numbers(17)
    y = 3 * X[:, 0] + 0.1 * X[:, 1] ** 2
    first, second = (select(X, y, cv=3, random_state=1, n_jobs=n) for n in (1, 2))
    assert first.to_dict() == second.to_dict()
    assert (first.task_, first.metric_) == ("regression", "neg_root_mean_squared_error")
    assert first.best_name_ in ("ridge", "lasso")
    np.testing.assert_allclose(first.predict(X), y, atol=0.5)
    assert not hasattr(first, "predict_proba")


def test_on_noise_the_estimate_is_chance_though_the_best_score_is_not():
    grid = {"random_state": list(range(12))}
    candidates = {"trees": (gs.ExtraTreesClassifier(n_estimators=1), grid)}
    estimates, best = [], []
    for seed in range(25):
        X, y = numbers(60, seed)[0], np.arange(60) % 2
        chosen = select(X, y, scoring="accuracy", candidates=candidates, cv=4, random_state=seed)
        estimates.append(chosen.estimate_)
        best.append(chosen.comparison_.rows[0].mean)
    assert np.mean(best) > 0.57
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    "options",
    [{}, {"cv": KFold(4, shuffle=True, random_state=0)}, {"groups": np.arange(300) % 7}],
    ids=["default", "a splitter", "groups that share copies"],
)
def test_copies_of_a_row_do_not_reward_memory(options):
    X, y = np.tile(numbers(150)[0], (2, 1)), np.tile(np.arange(150) % 2, 2)
    frame = pd.DataFrame(X).assign(id=np.arange(300))
    chosen = select(frame, y, candidates=NEAREST, random_state=0, **options)
    assert chosen.comparison_["nearest"].mean < 0.62
    assert {f.kind: f.n_rows for f in chosen.findings_}["duplicates"] == 150


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)])
def test_groups_stay_whole(cv):
    groups = np.arange(400) // 4
    X = numbers(100)[0][groups] + 0.01 * numbers(400)[0]
    chosen = select(X, groups % 2, candidates=NEAREST, groups=groups, cv=cv, random_state=0)
    assert chosen.comparison_["nearest"].mean < 0.65


def test_a_users_splits_give_the_scores_of_a_plain_search():
    (X, y), tree, grid = numbers(), gs.DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}
    plain = gs.GridSearchCV(tree, grid, scoring="roc_auc", cv=TimeSeriesSplit(3)).fit(X, y)
    # The list numbers the rows of a table whose first has no target.
    listed = [(train + 1, test + 1) for train, test in TimeSeriesSplit(3).split(X)]
    for cv in TimeSeriesSplit(3), listed:
        chosen = select(np.vstack([X[:1], X]), [None, *y], candidates={"tree": plain}, cv=cv)
        scores = chosen.cv_results_["tree"]["mean_test_score"]
        np.testing.assert_allclose(scores, plain.cv_results_["mean_test_score"])


def test_one_hold_out_is_enough():
    chosen = select(*numbers(), cv=PredefinedSplit([-1] * 80 + [0] * 40), **LINEAR)
    assert chosen.held_out_.rows.tolist() == list(range(80, 120))
    assert chosen.interval_.low < chosen.estimate_ < chosen.interval_.high


def test_a_candidate_that_picks_columns_gets_the_raw_frame_and_one_that_fails_is_reported(table):
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"])), GaussianNB())
    candidates = {"own": own, "broken": KNeighborsClassifier(10_000)}
    chosen = select(table, "left", candidates=candidates, cv=3, random_state=0)
    known = table.dropna(subset="left")
    expected = own.fit(known, known.left).predict_proba(table)
    np.testing.assert_allclose(chosen.predict_proba(table.drop(columns="id")), expected)
    assert chosen.skipped_ == ("broken",)
    assert "n_neighbors" in chosen.findings_[-1].message


def test_a_list_of_candidates_is_named():
    drawn = gs.RandomizedSearchCV(gs.RidgeClassifier(), {"alpha": [1, 2, 3]}, n_iter=2)
    given = ["logistic", GaussianNB(), (KNeighborsClassifier(), {"n_neighbors": [1, 9]}), drawn]
    chosen = select(*numbers(), candidates=given, cv=2, random_state=0)
    sizes = {name: len(results["params"]) for name, results in chosen.cv_results_.items()}
    expected = {"GaussianNB": 1, "KNeighborsClassifier": 2, "RidgeClassifier search": 2}
    assert sizes == {"baseline": 1, "logistic": 8} | expected


def test_a_budget_stops_a_family_part_way_and_says_so(monkeypatch):
    ticks = count(trials.monotonic(), 150)
    monkeypatch.setattr(trials, "monotonic", lambda: next(ticks))
    chosen = select(*numbers(), cv=5, time_budget=500, random_state=0)
    assert chosen.best_name_ == "logistic"
    assert chosen.skipped_ == ("boosting", "extra trees", "random forest", "AdaBoost")
    assert "no room for boosting, extra trees" in repr(chosen)


def test_a_large_table_is_searched_on_a_sample_and_refitted_whole(monkeypatch):
    monkeypatch.setattr(effort, "_EFFORTS", {100: effort.Effort(3, 1, True)})
    monkeypatch.setattr(effort, "_LEAST_ROWS", 50)
    chosen = select(*numbers(), candidates=NEAREST, random_state=0)
    assert (chosen.n_splits_, chosen.findings_[0].n_rows) == (3, 50)
    assert chosen.best_estimator_[-1].n_samples_fit_ == 120


def test_imbalanced_classes_get_a_metric_and_weights_that_suit_them():
    X, _ = numbers(300)
    grades = np.digitize(X[:, 0] + X[:, 1], [1.5, 2.2])
    assert select(X[:, :1], grades, cv=2, **LINEAR).metric_ == "balanced_accuracy"
    y = np.where(grades > 0, "bad", "good")
    chosen = select(X[:, :1], y, scoring="recall", cv=3, **LINEAR)
    assert chosen.best_params_["class_weight"] == "balanced"
    expected = metrics.recall_score(y, chosen.predict(X[:, :1]), pos_label="bad")
    assert chosen.score(X[:, :1], y) == expected


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "roc_auc_ovr"])
def test_classes_of_one_row_are_learnt_with_the_rest(scoring):
    X, y = numbers()
    y[:3] = 5, 6, 7
    chosen = select(X, y, scoring=scoring, cv=3, **LINEAR)
    assert (chosen.best_name_, chosen.n_splits_) == ("logistic", 3)
    assert chosen.predict_proba(X).shape[1] == chosen.held_out_.y_proba.shape[1] == 5


def test_three_rows_of_a_class_make_three_folds():
    chosen = select(numbers(40)[0], np.arange(40) < 3, **LINEAR)
    assert "splits" not in kinds(chosen)
    assert chosen.classes_.tolist() == [False, True]


def test_a_wide_sparse_matrix_serves_linear_models_and_trees():
    X = sparse.random_array((300, 400), density=0.02, rng=0, format="lil")
    y = np.arange(300) % 2
    X[:, 399] = y[:, None]
    chosen = select(X, y, candidates=["logistic", "random forest"], cv=2, random_state=0)
    assert min(row.mean for row in chosen.comparison_ if row.name != "baseline") > 0.99
    assert (chosen.predict(X.tocsc()) == y).all()
    assert (chosen.predict(X.toarray()) == y).all()
    with pytest.raises(ValueError, match="399 columns, and the model was chosen on 400"):
        chosen.predict(X[:, 1:])


def test_an_array_is_fitted_and_predicted_on_its_device(backend):
    X, y = numbers(40)
    options = {"candidates": [gs.DecisionTreeClassifier(max_depth=1)], "cv": 2, "random_state": 0}
    chosen = select(backend.put(X), backend.put(y), **options)
    assert chosen.best_estimator_.device_ == backend.device.name
    expected = gs.DecisionTreeClassifier(max_depth=1, device="cpu").fit(X, y).predict(X)
    np.testing.assert_array_equal(backend.predict(chosen, X), expected)


X, Y = numbers(30)
FRAME = pd.DataFrame({"size": X[:, 0], "outcome": Y})


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((FRAME, "outcom"), {}, "nearest names are 'outcome'"),
        ((X, "outcome"), {}, "must be a data frame"),
        ((X, Y[:9]), {}, "X has 30 rows, and y has 9"),
        ((X, np.ones(30)), {}, "1 in every row"),
        ((X, [None] * 30), {}, "6 rows with a target; got 0"),
        ((X, np.arange(30) == 0), {}, "Only the class False has more than one row"),
        ((X, X), {}, "one column as y"),
        ((X[:, 0], Y), {}, "rows and columns"),
        ((np.ones((30, 2)), Y), {}, r"'x0' \(constant\)"),
        ((X, ["a", "b"] * 15), {"task": "regression"}, "target of numbers"),
        ((X, Y), {"scoring": "auc"}, "not a valid scoring"),
        ((X, X[:, 0]), {"scoring": "accuracy"}, "30 classes in 30 rows"),
        ((X, X[:, 0] - 5), {"scoring": "neg_mean_squared_log_error"}, "No model can be scored"),
        ((X, Y), {"candidates": ["ridge"]}, "not a family"),
        ((X, Y), {"candidates": [gs.Ridge()]}, "not for classes"),
        ((X, Y), {"candidates": ["logistic", (GaussianNB(), {"typo": [1]})]}, "'typo'"),
        ((X, Y), {"cv": 31}, "too few for 31 folds"),
        ((X, Y), {"cv": KFold(3), "groups": np.arange(30) % 5}, "both sides"),
        ((X, Y), {"groups": np.ones(30)}, "too few for"),
        ((X, Y), {"time_budget": 0}, "time_budget"),
        ((FRAME, "outcome"), {"types": {"size": "float"}}, "must be one of"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        select(*arguments, **options)


def test_no_interval_passes_the_metrics_range():
    x = np.r_[np.linspace(-2, 0.3, 10), np.linspace(0, 2, 10)][:, None]
    chosen = select(x, np.repeat([0, 1], 10), **LINEAR)
    assert chosen.comparison_["logistic"].mean < 1
    assert chosen.comparison_["logistic"].interval.high == chosen.interval_.high == 1


@pytest.mark.parametrize(("scoring", "advice"), [("f1", "f1_macro"), ("roc_auc", "roc_auc_ovr")])
def test_a_scorer_of_two_classes_names_the_one_for_more(scoring, advice):
    with pytest.raises(ValueError, match=f"there are 3. Use '{advice}'"):
        select(np.linspace(0, 1, 30)[:, None], list("abc") * 10, scoring=scoring, **LINEAR)
