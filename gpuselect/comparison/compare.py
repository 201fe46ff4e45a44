"""The public call, which picks the source of the scores and the test."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuselect.backend import parameters as p
from gpuselect.backend.inputs import on_host, refuse_dask
from gpuselect.backend.random import seed_of
from gpuselect.comparison import verdicts
from gpuselect.comparison.names import measure_name, name_models
from gpuselect.comparison.running import Contest, mark_predictions
from gpuselect.comparison.stored import read_searches
from gpuselect.comparison.table import Comparison
from gpuselect.comparison.verdicts import SPLIT_TESTS, Scores

_DOMAINS = {
    "test": p.options(*SPLIT_TESTS, "mcnemar", "friedman"),
    "alpha": p.PROBABILITY,
    "random_state": p.RANDOM_STATE,
    "n_jobs": p.N_JOBS,
    "device": p.DEVICES,
}
_MOST_NAMED = 5


def compare(
    models: Any,
    X: Any = None,
    y: Any = None,
    *,
    test: str = "corrected_t",
    scoring: Any = None,
    cv: Any = None,
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    datasets: Any = None,
    alpha: float = 0.05,
    random_state: Any = None,
    n_jobs: int | None = None,
    device: str = "auto",
) -> Comparison:
    """Say which model is best, and which of the others are shown to be worse.

    Parameters
    ----------
    models : dict by name, list, or one fitted search
        With `X` and `y`, estimators, which are cloned and fitted on the same splits. A search among
        them is run again inside each split. Without data, fitted searches: the candidates of one
        search are compared, or the winners of several that had the same splits.
    X, y : the data, default=None
    test : str, default="corrected_t"
        "corrected_t" is Nadeau and Bengio's corrected resampled t-test. "5x2cv_t" and "5x2cv_f"
        halve the rows five times. "mcnemar" takes fitted classifiers, or arrays of their predicted
        labels, and one test set. "friedman" takes estimators and `datasets`, or for each model its
        scores on several data sets, larger being better.
    scoring : str or callable, default=None
        Accuracy or R2 by default. Of searches with several scores, the name of one.
    cv : int, splitter or iterable of splits, default=None
        Five repeats of five folds by default, or of two for the 5x2cv tests. They are stratified
        for classifiers, and keep any `groups` whole.
    groups, params
        As in `cross_validate`. `sample_weight` in `params` weights the scores too.
    datasets : list or dict of (X, y), default=None
    alpha : float, default=0.05
        The chance that is allowed of any false verdict in the table.
    random_state : int, RandomState or None, default=None
        Seeds the splitter, if that has no seed of its own.
    n_jobs : int, default=None
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"

    Returns
    -------
    Comparison
        A table, with `best`, `rows` and `scores`.
    """
    given = dict(locals())
    p.check_domains("compare", given, _DOMAINS)
    refuse_dask("compare", X, y)
    named = name_models(models)

    def refuse(when: str, *names: str) -> None:
        for name in names:
            if given[name] is not None:
                raise ValueError(f"compare has no use for {name} {when}.")

    def contest() -> Contest:
        _require_two(list(named))
        in_halves = test.startswith("5x2cv")
        return Contest(named, scoring, cv, n_jobs, device, seed_of(random_state), in_halves)

    if test == "friedman":
        refuse('with test="friedman", which takes datasets', "X", "y", "groups", "params")
        if datasets is None:
            refuse("without datasets", "cv")
        scores = _given(named, scoring) if datasets is None else _on_each(contest(), datasets)
        return verdicts.on_data_sets(_complete(scores), alpha)
    refuse('unless test="friedman"', "datasets")
    if test == "mcnemar":
        unused = ["cv", "groups", "params"] + ["scoring"] * (scoring != "accuracy")
        refuse('with test="mcnemar", which counts errors on one test set', *unused)
        return verdicts.on_test_rows(_complete(mark_predictions(named, X, y)), alpha)
    if X is None:
        refuse("without X: fitted searches keep the splits they had", "y", "cv", "groups", "params")
        scores, record = read_searches(named, scoring)
    else:
        scores, record = contest().run(X, y, groups, params)
    return verdicts.on_splits(_complete(scores), record, test, alpha)


def _on_each(contest: Contest, datasets: Any) -> Scores:
    pairs = list(datasets.values() if isinstance(datasets, Mapping) else datasets)
    if len(pairs) < 2 or not all(isinstance(d, tuple | list) and len(d) == 2 for d in pairs):
        raise ValueError("datasets must hold at least two data sets, each as a pair (X, y).")
    results = [contest.run(X, y)[0] for X, y in pairs]
    return results[0]._replace(values=np.stack([one.values.mean(axis=1) for one in results], 1))


def _given(named: Mapping[str, Any], scoring: Any) -> Scores:
    try:
        values = np.array([on_host(scores) for scores in named.values()], np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 2:
        raise ValueError(
            'test="friedman" needs estimators and datasets, or for each model a list of scores '
            "on the same data sets."
        )
    return Scores(list(named), values, measure_name(scoring))


def _complete(scores: Scores) -> Scores:
    """Without the models that lack a score somewhere."""
    is_kept = np.isfinite(scores.values).all(axis=1)
    kept, lost = ([scores.names[i] for i in np.flatnonzero(m)] for m in (is_kept, ~is_kept))
    message = (
        f"{len(lost)} of {len(is_kept)} models have a score that is not finite, and are left "
        f"out: {', '.join(map(repr, lost[:_MOST_NAMED]))}{', ...' * (len(lost) > _MOST_NAMED)}."
    )
    _require_two(kept, f" {message}" * bool(lost))
    if lost:
        warnings.warn(message, stacklevel=3)
    return scores._replace(names=kept, values=scores.values[is_kept])


def _require_two(names: list[str], cause: str = "") -> None:
    if len(names) < 2:
        raise ValueError(f"compare needs at least two models; got {len(names)}.{cause}")
