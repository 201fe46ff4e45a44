"""compare, against statsmodels, mlxtend, SciPy and worked examples."""

import pickle
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from mlxtend import evaluate
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model, svm
from sklearn import model_selection as ms
from sklearn.datasets import make_moons
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import gpuselect as gs
from tests.samples import class_problem, linear_problem, split_scores

X, Y = linear_problem(np.random.default_rng(0), 60, 4)
FOLDS = ms.KFold(6, shuffle=True, random_state=0)
RIDGES = {"weak": gs.Ridge(0.1), "medium": gs.Ridge(20), "strong": gs.Ridge(900)}


def search(alphas=(1, 50), X=X, y=Y, cv=FOLDS, weights=None, **options):
    return gs.GridSearchCV(gs.Ridge(), {"alpha": alphas}, cv=cv, **options).fit(
        X, y, sample_weight=weights
    )


def corrected_p_value(one, other, ratio):
    """The plain paired t-test, with its variance inflated as Nadeau and Bengio say."""
    t = stats.ttest_rel(one, other).statistic / np.sqrt(1 + len(one) * ratio)
    return 2 * stats.t.sf(abs(t), len(one) - 1)


def test_the_corrected_t_test_gives_the_figures_of_scikit_learns_worked_example():
    """Its "Statistical comparison of models using grid search"."""
    grid = [{"kernel": ["linear"]}, {"kernel": ["poly"], "degree": [2, 3]}, {"kernel": ["rbf"]}]
    cv = ms.RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    fitted = gs.GridSearchCV(svm.SVC(random_state=0), grid, scoring="roc_auc", cv=cv, n_jobs=1)
    table = gs.compare(fitted.fit(*make_moons(noise=0.352, random_state=1, n_samples=100)))
    assert table.best == "kernel='rbf'"
    assert_allclose([-row.statistic for row in table.rows[1:]], [0.750, 1.657, 4.565], atol=5e-4)
    assert table.rows[1].unadjusted_p_value / 2 == pytest.approx(0.227, abs=5e-4)
    assert [row.is_worse for row in table.rows] == [False, False, False, True]


def test_estimators_run_on_the_same_splits_and_all_pairs_are_adjusted(backend):
    models = RIDGES | {"theirs": linear_model.Lasso(0.3)}
    table = gs.compare(models, backend.put(X), Y, cv=FOLDS, alpha=0.1)
    scores = {name: ms.cross_val_score(model, X, Y, cv=FOLDS) for name, model in models.items()}
    names = sorted(scores, key=lambda name: -scores[name].mean())
    raw = [corrected_p_value(scores[a], scores[b], 1 / 5) for a, b in combinations(names, 2)]
    assert [row.name for row in table.rows] == names
    assert_allclose([row.unadjusted_p_value for row in table.rows[1:]], raw[:3])
    rejected, adjusted, *_ = multipletests(raw, 0.1, "holm")
    assert_allclose([row.p_value for row in table.rows[1:]], adjusted[:3])
    assert [row.is_worse for row in table.rows[1:]] == list(rejected[:3])
    for name, values in scores.items():
        row, error = table[name], stats.sem(values) * np.sqrt(1 + 6 / 5)
        assert_allclose(table.scores[name], values)
        assert_allclose(row.interval, stats.t.interval(0.9, 5, values.mean(), error))
        assert row.difference == pytest.approx(values.mean() - scores[names[0]].mean())


def test_the_bootstraps_repeats_do_not_count_as_training_rows():
    cv = gs.Bootstrap(20, random_state=0)
    table, left_out = gs.compare(RIDGES, X, Y, cv=cv), np.mean([len(t) for _, t in cv.split(X)])
    expected = corrected_p_value(*list(table.scores.values())[:2], left_out / (60 - left_out))
    assert table.rows[1].unadjusted_p_value == pytest.approx(expected)


@pytest.mark.parametrize(
    "cv", [None, 3, ms.ShuffleSplit(4), gs.Bootstrap(4), ms.KFold(3).split(X)], ids=type
)
def test_an_unseeded_splitter_or_a_generator_serves_every_model_alike(cv):
    table = gs.compare([gs.Ridge(), linear_model.Ridge(), gs.Ridge()], X, Y, cv=cv, random_state=0)
    assert_allclose(*list(table.scores.values())[::2])
    assert len({row.name for row in table}) == 3
    assert [row.p_value for row in table.rows[1:]] == [1, 1]
    assert getattr(cv, "random_state", None) is None


@pytest.mark.parametrize("test", ["corrected_t", "5x2cv_f"])
def test_the_default_splits_keep_groups_whole(test):
    groups = np.arange(60) // 3

    def whole_groups(_, X, y):
        return float(set(np.bincount(groups[np.isin(Y, y)])) <= {0, 3})

    table = gs.compare(RIDGES, X, Y, test=test, groups=groups, scoring=whole_groups)
    assert [row.mean for row in table.rows] == [1, 1, 1]


def test_searches_with_data_are_nested():
    models = [search(), gs.Ridge(300)]
    table = gs.compare(models, X, Y, cv=3)
    assert_allclose(table.scores["Ridge search"], ms.cross_val_score(models[0], X, Y, cv=3))


@pytest.mark.parametrize(
    ("test", "theirs"),
    [("5x2cv_t", evaluate.paired_ttest_5x2cv), ("5x2cv_f", evaluate.combined_ftest_5x2cv)],
)
def test_5x2cv_equals_mlxtends(test, theirs):
    generator, splits = np.random.RandomState(1), []
    for _ in range(5):
        halves = ms.train_test_split(
            np.arange(60), test_size=0.5, random_state=generator.randint(32767)
        )
        splits += [halves, halves[::-1]]
    row = gs.compare(dict(list(RIDGES.items())[:2]), X, Y, test=test, cv=splits)["medium"]
    expected = theirs(gs.Ridge(20), gs.Ridge(0.1), X, Y, random_seed=1)
    assert_allclose([row.statistic, row.p_value], expected)
    with pytest.raises(ValueError, match="five different halvings"):
        gs.compare(RIDGES, X, Y, test=test, cv=10)


def test_the_5x2cv_t_test_gives_no_verdict_when_its_one_split_favours_the_other_model():
    scores = iter([1.0, 1.01, *[-1.0] * 8])

    def scripted(model, X, y):
        return next(scores) if isinstance(model, gs.Lasso) else 0.0

    row = gs.compare([gs.Ridge(), gs.Lasso()], X, Y, test="5x2cv_t", scoring=scripted)["Lasso"]
    assert row.unadjusted_p_value < 0.001
    assert not row.is_worse


def test_mcnemar_equals_statsmodels_and_mlxtend(backend):
    X, y = class_problem(np.random.default_rng(0), 300, 4, 3)
    models = {"good": gs.RidgeClassifier(), "poor": linear_model.RidgeClassifier(600)}
    labels = {name: m.fit(X[:100], y[:100]).predict(X[100:]) for name, m in models.items()}
    counts = evaluate.mcnemar_table(y[100:], *labels.values())
    for table in (
        gs.compare(models, backend.put(X[100:]), y[100:], test="mcnemar"),
        gs.compare(labels, y=y[100:], test="mcnemar"),
    ):
        row, expected = table["poor"], mcnemar(counts)
        assert_allclose([row.statistic, row.p_value], [expected.statistic, expected.pvalue])
        assert row.p_value == pytest.approx(evaluate.mcnemar(counts, exact=True)[1])
        assert_allclose(row.interval, proportion_confint(counts[:, 0].sum(), 200, method="wilson"))


def test_friedman_equals_scipys_and_nemenyi_has_the_published_critical_difference():
    scores = np.random.default_rng(0).normal(size=(14, 4)).round(1) + np.array([2, 1.5, 1, 0])
    table = gs.compare(pd.DataFrame(scores, columns=list("abcd")), test="friedman")
    assert_allclose(table.omnibus[:2], stats.friedmanchisquare(*scores.T))
    # Demšar (2006) has q = 2.569 for four models, which is 1.25 on fourteen data sets.
    assert table.omnibus.critical_difference == pytest.approx(2.569 * np.sqrt(20 / 84), abs=1e-3)
    assert [row.is_worse for row in table.rows] == [row.difference > 1.25 for row in table.rows]
    assert_allclose([table[name].mean for name in "abcd"], stats.rankdata(-scores, axis=1).mean(0))
    assert table["d"].is_worse


def test_nemenyi_waits_for_friedman():
    ranks = np.array([[1, 2, 3, 4, 5]] * 3 + [[1, 4, 3, 2, 5], [3, 5, 2, 1, 4], [3, 2, 5, 4, 1]])
    table = gs.compare(dict(enumerate(-ranks.T)), test="friedman", alpha=0.25)
    assert all(row.p_value >= table.omnibus.p_value for row in table.rows[1:])
    assert table.rows[-1].p_value == table.omnibus.p_value


def test_friedman_runs_estimators_on_several_data_sets():
    datasets = [linear_problem(np.random.default_rng(seed), 30, 3) for seed in range(6)]
    table = gs.compare(list(RIDGES.items()), datasets=datasets, test="friedman", cv=3)
    expected = [ms.cross_val_score(gs.Ridge(900), *data, cv=3).mean() for data in datasets]
    assert_allclose(table.scores["strong"], expected)
    assert table["strong"].is_worse


def test_searches_are_compared_by_their_winners_allowing_for_the_candidates_tried():
    one, other = (
        search([0.1, 1, 5]),
        search([900, 300], pd.DataFrame(X[:, :3]), list(Y), scoring="r2"),
    )
    table = gs.compare({"one": pickle.loads(pickle.dumps(one)), "other": other})
    winners = split_scores(one)[one.best_index_], split_scores(other)[1]
    assert table["other"].p_value == pytest.approx(corrected_p_value(*winners, 1 / 5) * 5 / 2)


def test_leave_one_out_is_the_same_splits_by_formula_or_by_loop():
    options = {"cv": ms.LeaveOneOut(), "scoring": "neg_mean_squared_error"}
    looped = gs.GridSearchCV(linear_model.Ridge(), {"alpha": [1]}, **options).fit(X, Y)
    listed = search([1], **options | {"cv": list(ms.LeaveOneOut().split(X))})
    table = gs.compare([search([1], **options), looped, listed])
    assert not any(row.is_worse for row in table.rows)


def test_one_of_several_scores_is_chosen_by_name():
    fitted = search(scoring={"fit": "r2", "error": "neg_mean_absolute_error"}, refit="fit")
    assert gs.compare(fitted).rows[0].mean == pytest.approx(fitted.best_score_)
    table = gs.compare(fitted, scoring="error")
    assert table.rows[0].mean == pytest.approx(fitted.cv_results_["mean_test_error"].max())
    with pytest.raises(ValueError, match="pass one of"):
        gs.compare(fitted, scoring="f1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": ms.KFold(6, shuffle=True, random_state=1)}, "different splits"),
        ({"cv": 5}, "different splits"),
        ({"cv": [(train[1:], test) for train, test in FOLDS.split(X)]}, "different splits"),
        ({"y": Y[::-1]}, "different data"),
        ({"weights": np.arange(60)}, "different data"),
        ({"scoring": "neg_mean_squared_error"}, "cannot be compared"),
    ],
)
def test_results_that_do_not_pair_up_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gs.compare([search(), search(**options)])


def test_one_unseeded_splitter_is_not_the_same_splits():
    class Restless:
        get_n_splits, split = ms.ShuffleSplit().get_n_splits, ms.ShuffleSplit().split

    cv = ms.KFold(3, shuffle=True)
    with pytest.raises(ValueError, match="different splits"):
        gs.compare([search(cv=cv), search(cv=cv)])
    with pytest.raises(ValueError, match="different splits"):
        gs.compare([gs.Ridge(), gs.Lasso()], X, Y, cv=Restless())


@pytest.mark.filterwarnings("ignore:.*fits failed", "ignore:One or more")
def test_candidates_that_failed_are_left_out_and_named():
    with pytest.warns(UserWarning, match="1 of 3 models.*'alpha=-1'"):
        assert len(gs.compare(search([1, -1, 50])).rows) == 2


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([[gs.Ridge()], X, Y], {}, "at least two models"),
        ([[]], {}, "no models"),
        (["ridge", X, Y], {}, "a dict, a list"),
        ([[gs.Ridge, gs.Lasso], X, Y], {}, "an estimator instance"),
        ([RIDGES], {}, "Pass X and y"),
        ([[gs.Ridge(), gs.RidgeClassifier()], X, Y > 0], {}, "different kinds"),
        ([RIDGES, X, Y], {"test": "anova"}, "'test'"),
        ([RIDGES, X, Y], {"alpha": 5}, "'alpha'"),
        ([RIDGES, X, Y], {"scoring": ["r2"]}, "one scorer"),
        ([RIDGES, X, Y], {"cv": ms.ShuffleSplit(1)}, "at least two splits"),
        ([RIDGES, X, Y], {"test": "friedman"}, "takes datasets"),
        ([RIDGES], {"test": "friedman", "datasets": [(X, Y)]}, "at least two data sets"),
        ([{"a": [1, 2], "b": [1]}], {"test": "friedman"}, "a list of scores"),
        ([RIDGES, X, Y], {"test": "mcnemar"}, "classifier"),
        ([[[0, 1], [0]]], {"y": [0, 1], "test": "mcnemar"}, "1 predictions"),
        ([[[0, 1], [0.2, 1]]], {"y": [0, 1], "test": "mcnemar"}, "continuous"),
        (
            [[[0, 1], [1, 1]]],
            {"y": [0, 1], "test": "mcnemar", "scoring": "f1"},
            "no use for scoring",
        ),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        gs.compare(*arguments, **options)


def test_scikit_learns_own_search_is_refused_since_its_splits_are_unknown():
    with pytest.raises(ValueError, match="record their splits"):
        gs.compare([search(), ms.GridSearchCV(gs.Ridge(), {}, cv=FOLDS).fit(X, Y)])


def test_names_stay_text_in_a_terminal_and_in_html():
    names = ["<script>alert(1)</script> & co", "two\nlines\x1b[31m", "岭回归"]
    table = gs.compare(dict(zip(names, RIDGES.values(), strict=True)), X, Y, cv=FOLDS)
    lines = str(table).splitlines()
    assert len(lines) == 5
    assert lines[2].startswith(r"two\nlines\x1b[31m ")
    assert lines[3].index("worse than the best") + 3 == lines[0].index("verdict")  # wide letters
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(table._repr_html_())
    assert tags == {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert {names[0], names[2], "worse than the best"} <= set(texts)
    assert list(pd.DataFrame(table.rows)["name"]) == names


def test_a_long_table_is_cut_short_when_printed():
    table = gs.compare(search(np.logspace(-1, 3, 30)))
    assert len(table.rows) == 30
    assert str(table).splitlines()[21].startswith("and 10 more")
