"""How well a learner generalises: the out-of-bag, .632 and .632+ estimates."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuselect.backend import parameters as p
from gpuselect.backend.inputs import refuse_dask
from gpuselect.backend.random import seed_of
from gpuselect.backend.types import HostArray
from gpuselect.resampling.bootstrap import Bootstrap
from gpuselect.search.dispatch import open_evaluation
from gpuselect.search.evaluation import OPTION_DOMAINS, Options
from gpuselect.search.plan import Plan
from gpuselect.search.scorers import SINGLE, default_scoring, is_multimetric, make_scorers
from gpuselect.search.task import make_task
from gpuselect.uncertainty.no_information import Apparent

_DOMAINS = OPTION_DOMAINS | {
    "method": p.options("oob", ".632", ".632+"),
    "n_resamples": p.integers(2),
    "stratify": p.BOOLEAN,
    "random_state": p.RANDOM_STATE,
}
_IN_BAG = 0.632
_ONE_SCORER = "bootstrap_score takes one scorer. For several, use cross_validate(cv=Bootstrap())."


@dataclass(frozen=True)
class BootstrapScore:
    """The result of `bootstrap_score`. Larger scores are better."""

    estimate: float
    std: float
    """The standard deviation of `scores`. It is not the estimate's standard error."""
    method: str
    apparent_score: float | None
    """Of the model that is fitted on all the rows, on those rows. None for "oob"."""
    no_information_score: float | None
    """Of that model, if the features told nothing about the targets. Only for ".632+"."""
    scores: HostArray = field(repr=False)
    """The method's value for each resample, whose mean is `estimate`. NaN where there is none."""
    oob_scores: HostArray = field(repr=False)
    """Each resample's score on the rows that it left out."""
    plan: Plan = field(repr=False)


def bootstrap_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    method: str = ".632+",
    scoring: Any = None,
    n_resamples: int = 200,
    stratify: bool = False,
    groups: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    error_score: Any = np.nan,
    device: str = "auto",
) -> BootstrapScore:
    """Estimate the score on new data of `estimator`, fitted on all of `X` and `y`.

    Parameters
    ----------
    estimator, X, y, scoring, groups, n_jobs, verbose, error_score, device
        As in `cross_val_score`. With `groups`, whole groups are drawn.
    method : ".632+", ".632" or "oob", default=".632+"
        "oob" is the mean score on the rows that each resample left out, which is pessimistic.
        ".632" mixes in the score on the training rows, which flatters a model that overfits.
        ".632+" mixes in less of it the more the model overfits.
    n_resamples : int, default=200
    stratify : bool, default=False
        Draw within each class.
    params : dict, default=None
        Arguments of the estimator's `fit`. `sample_weight` weights the scores too.
    random_state : int, RandomState or None, default=None
        The draws are those of `Bootstrap(n_resamples, random_state=random_state)`.

    Returns
    -------
    BootstrapScore
        With `estimate`, `scores` and their `std`.
    """
    p.check_domains("bootstrap_score", locals(), _DOMAINS)
    refuse_dask("bootstrap_score", X, y)
    if is_multimetric(scoring):
        raise ValueError(_ONE_SCORER)
    if y is None and method == ".632+":
        raise ValueError('method=".632+" needs y. Use "oob" for a learner with no targets.')
    seed, scoring = (
        seed_of(random_state),
        default_scoring(estimator) if scoring is None else scoring,
    )
    cv, scorers = (
        Bootstrap(n_resamples, stratify=stratify, random_state=seed),
        make_scorers(estimator, scoring),
    )
    task = make_task(
        estimator, X, y, cv, scorers, params or {}, groups=groups, device=device, weigh_scores=True
    )
    with open_evaluation(task, [{}], Options(n_jobs, "2*n_jobs", error_score)) as evaluation:
        plan = evaluation.run()
        if verbose:
            print(plan)
        evaluation.ledger.report_errors()
        if evaluation.score_names() != [SINGLE]:
            raise ValueError(_ONE_SCORER)
        oob_scores = evaluation.ledger.column(f"test_{SINGLE}")[0]
        is_scored = _check_scored(oob_scores)
        model = None if method == "oob" else evaluation.refit(0)
    evaluation.report_convergence()
    scores, apparent, chance = oob_scores.copy(), None, None
    if model is not None:
        on_all_rows = Apparent(task, model, scoring if isinstance(scoring, str) else None)
        apparent = on_all_rows.score()
        scores = _IN_BAG * oob_scores + (1 - _IN_BAG) * apparent
        if method == ".632+":
            chance = on_all_rows.no_information_score(seed)
            scores -= overfitting_penalty(apparent, oob_scores[is_scored].mean(), chance)
    estimate, std = float(scores[is_scored].mean()), float(scores[is_scored].std(ddof=1))
    return BootstrapScore(estimate, std, method, apparent, chance, scores, oob_scores, plan)


def overfitting_penalty(apparent: float, out_of_bag: float, no_information: float) -> float:
    """What .632+ takes from the .632 score (Efron and Tibshirani, 1997)."""
    gap = apparent - max(out_of_bag, no_information)
    if gap <= 0:
        return 0.0
    rate = gap / (apparent - no_information)
    return gap * _IN_BAG * (1 - _IN_BAG) * rate / (1 - (1 - _IN_BAG) * rate)


def _check_scored(scores: HostArray) -> HostArray:
    is_scored: HostArray = ~np.isnan(scores)
    count = f"{np.count_nonzero(~is_scored)} of {len(scores)} resamples have no score"
    if np.count_nonzero(is_scored) < 2:
        raise ValueError(f"{count}: the fit failed, or the scorer is undefined on their rows.")
    if not is_scored.all():
        warnings.warn(f"{count}, and are left out of the estimate.", stacklevel=3)
    return is_scored
