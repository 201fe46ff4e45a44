"""Seeded simulations with known answers: do intervals cover, and do tests keep their level?

Each function is one trial. The tests run the same functions with fewer trials.
"""

import argparse
from functools import partial

import numpy as np
from scipy.stats import norm
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import gpuselect as gs

SQUARED_ERROR = "neg_mean_squared_error"
METRIC_CASES = ["accuracy", "roc_auc", "roc_auc difference", SQUARED_ERROR]
METHODS = ["percentile", "basic", "bca"]


def trials(trial, count):
    """The mean result, and its standard error."""
    results = np.array([trial(np.random.default_rng([7, i])) for i in range(count)], np.float64)
    return results.mean(axis=0), results.std(axis=0, ddof=1) / np.sqrt(count)


def _seed(rng):
    return int(rng.integers(2**31))


def interval_covers(case, method, rng, n_rows=200, n_resamples=2000):
    y, noise = rng.integers(2, size=n_rows), rng.standard_normal((2, n_rows))
    auc, weaker_auc = norm.cdf(np.array([1, 0.5]) / np.sqrt(2))
    weaker = 0.5 * y + 0.6 * noise[0] + 0.8 * noise[1]
    predictions, baseline, truth = {
        "accuracy": ((y + noise[0] > 0.5).astype(int), None, norm.cdf(0.5)),
        "roc_auc": (y + noise[0], None, auc),
        "roc_auc difference": (y + noise[0], weaker, auc - weaker_auc),
        SQUARED_ERROR: (y + noise[0], None, -1),
    }[case]
    options = {"method": method, "n_resamples": n_resamples, "random_state": _seed(rng)}
    result = gs.bootstrap_metric(y, predictions, case.split()[0], baseline=baseline, **options)
    return result.confidence_interval.low <= truth <= result.confidence_interval.high


def _views(rng, n_models, lead, n_rows):
    """Three columns for each model. All tell as much about y, but the first has a `lead`."""
    views = rng.standard_normal((n_models, n_rows, 3))
    strengths = 1 + lead * (np.arange(n_models) == 0)
    return views, strengths @ views[:, :, 0] + rng.standard_normal(n_rows)


def _finding(comparison, lead):
    """Any verdict, if the models are equally good. Otherwise, that the first beats the rest."""
    verdicts = [row.is_worse for row in comparison.rows[1:]]
    return comparison.best == "0" and all(verdicts) if lead else any(verdicts)


def _compare_views(views, y, estimator, scoring, test, rng):
    n_folds = 5 if test == "corrected_t" else 2
    cv = RepeatedKFold(n_splits=n_folds, n_repeats=5, random_state=_seed(rng))
    search = partial(gs.GridSearchCV, estimator, {}, scoring=scoring, cv=cv, refit=False)
    return gs.compare({i: search().fit(X, y) for i, X in enumerate(views)}, test=test)


def splits_find(test, n_models, lead, rng, n_rows=200, trees=False):
    views, y = _views(rng, n_models, lead, n_rows)
    if trees:
        job = y > 0, gs.DecisionTreeClassifier(random_state=0), "accuracy"
    else:
        job = y, gs.Ridge(), SQUARED_ERROR
    return _finding(_compare_views(views, *job, test, rng), lead)


def mean_is_covered(rng, n_rows=200):
    """The expected squared error of least squares on Gaussian columns has a closed form."""
    views, y = _views(rng, 2, 0, n_rows)
    n_train = 0.8 * n_rows
    truth = -2 * (1 + 1 / n_train) * (n_train - 2) / (n_train - views.shape[2] - 2)
    row = _compare_views(views, y, gs.LinearRegression(), SQUARED_ERROR, "corrected_t", rng)["0"]
    return row.interval.low <= truth <= row.interval.high


def winners_differ(rng, n_rows=200, n_candidates=10):
    """A search of many candidates against a search of one. All are equally good."""
    views, y = _views(rng, n_candidates + 1, 0, n_rows)
    X, cv = np.hstack(views), KFold(10, shuffle=True, random_state=_seed(rng))
    model = Pipeline([("pick", FunctionTransformer(np.take)), ("ridge", gs.Ridge())])
    picks = [{"indices": range(3 * i, 3 * i + 3), "axis": 1} for i in range(len(views))]
    search = partial(gs.GridSearchCV, model, scoring=SQUARED_ERROR, cv=cv, refit=False)
    searches = [search({"pick__kw_args": part}).fit(X, y) for part in (picks[1:], picks[:1])]
    return _finding(gs.compare(searches), 0)


def mcnemar_finds(n_models, lead, rng, n_rows=200):
    views, y = _views(rng, n_models, lead, n_rows)
    labels = {i: X[:, 0] > 0 for i, X in enumerate(views)}
    return _finding(gs.compare(labels, y=y > 0, test="mcnemar"), lead)


def friedman_finds(n_models, lead, rng, n_data_sets=20):
    scores = rng.standard_normal((n_models, n_data_sets)) + 3 * rng.standard_normal(n_data_sets)
    scores[0] += 2 * lead
    return _finding(gs.compare(dict(enumerate(scores)), test="friedman"), lead)


def _noise(rng, n_rows):
    return rng.standard_normal((n_rows, 10)), rng.integers(2, size=n_rows)


def bootstrap_on_noise(rng, n_rows=100, n_resamples=200):
    """The accuracy of a full tree by "oob", ".632" and ".632+". The truth is 0.5."""
    tree, seed = gs.DecisionTreeClassifier(random_state=0), _seed(rng)
    result = gs.bootstrap_score(
        tree, *_noise(rng, n_rows), n_resamples=n_resamples, random_state=seed
    )
    out_of_bag = result.oob_scores.mean()
    return out_of_bag, 0.632 * out_of_bag + 0.368 * result.apparent_score, result.estimate


def search_on_noise(rng, n_rows=100, n_folds=5):
    """`best_score_`, and nested cross-validation's estimate. The truth is 0.5."""
    grid = {"max_depth": range(1, 9), "random_state": range(4)}
    cv = KFold(n_folds, shuffle=True, random_state=_seed(rng))
    search, data = (
        gs.GridSearchCV(gs.DecisionTreeClassifier(max_features=1), grid, cv=cv),
        _noise(rng, n_rows),
    )
    return search.fit(*data).best_score_, gs.cross_val_score(search, *data, cv=cv, n_jobs=1).mean()


def _simulations():
    """The name of each line, its trial, and how many times fewer trials it takes for its cost."""
    for case in METRIC_CASES:
        for method in METHODS:
            yield f"covers: {case}, {method}", partial(interval_covers, case, method), 1
    yield "covers: compare's interval of the mean", mean_is_covered, 1
    tests = {test: partial(splits_find, test) for test in ("corrected_t", "5x2cv_t", "5x2cv_f")}
    tests |= {"corrected_t, trees": partial(splits_find, "corrected_t", trees=True)}
    for name, trial in (tests | {"mcnemar": mcnemar_finds, "friedman": friedman_finds}).items():
        for n_models in (2, 5):
            yield f"false verdict: {name}, {n_models} models", partial(trial, n_models, 0), 2
        yield f"true verdict: {name}, 2 models", partial(trial, 2, 0.5), 2
    yield "false verdict: winners of 10 candidates and of 1", winners_differ, 5
    yield "noise: oob, .632, .632+", bootstrap_on_noise, 10
    yield "noise: best_score_, nested", search_on_noise, 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="run the lines that hold these")
    parser.add_argument("--trials", type=int, default=2000)
    args = parser.parse_args()
    for name, trial, cost in _simulations():
        if args.words in name:
            count = max(args.trials // cost, 2)
            results = zip(*map(np.atleast_1d, trials(trial, count)), strict=True)
            figures = ", ".join(f"{mean:.3f} +- {error:.3f}" for mean, error in results)
            print(f"{name:<52}{count:>6} trials   {figures}", flush=True)


if __name__ == "__main__":
    main()
