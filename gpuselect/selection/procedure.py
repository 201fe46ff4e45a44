"""The public call: read the table, try each family, compare, estimate and refit."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from time import monotonic
from typing import Any

from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from gpuselect.backend import parameters as p
from gpuselect.backend import progress
from gpuselect.backend.inputs import adopt, refuse_dask
from gpuselect.backend.placement import device_of, requested_device
from gpuselect.backend.random import seed_of
from gpuselect.comparison.compare import compare
from gpuselect.comparison.ranges import measured_as, within_range
from gpuselect.search.candidates import make_candidate
from gpuselect.selection.effort import about_effort, choose_effort
from gpuselect.selection.families import Catalogue, Family
from gpuselect.selection.features import layout_of, own_columns
from gpuselect.selection.findings import Finding, about_columns, about_target, gravest_first
from gpuselect.selection.problem import Problem, read_problem
from gpuselect.selection.refitting import refit
from gpuselect.selection.result import Selection
from gpuselect.selection.scoring import (
    metric_name,
    search_scoring,
    task_for,
    wants_class_weights,
)
from gpuselect.selection.splits import Splitter
from gpuselect.selection.trials import Trials
from gpuselect.uncertainty.intervals import Interval

_DOMAINS = {
    "scoring": p.NONE | p.instances(str, "a scorer's name") | p.CALLABLE,
    "task": p.options("auto", "classification", "regression"),
    "types": p.NONE | p.instances(Mapping, "a dict"),
    "cv": p.NONE
    | p.integers(2)
    | p.Domain(
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
        "a splitter or an iterable of splits",
    ),
    "time_budget": p.NONE | p.POSITIVE,
    "random_state": p.RANDOM_STATE,
    "n_jobs": p.N_JOBS,
    "device": p.DEVICES,
}


def select(
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    task: str = "auto",
    types: Mapping[Any, str] | None = None,
    candidates: Any = None,
    cv: Any = None,
    groups: Any = None,
    time_budget: float | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    device: str | Sequence[str] = "auto",
) -> Selection:
    """Tune several kinds of model on the same splits, and refit the best on all the rows.

    Parameters
    ----------
    X : data frame, array or sparse matrix
        It may hold text, categories, dates and missing values.
    y : a value for each row, or the name of a column of `X`
        Rows with no target are dropped.
    scoring : str or callable, default=None
        By default ROC AUC for two classes, accuracy for more (balanced, if they are not), and R2
        for quantities (RMSE under 50 rows).
    task : "auto", "classification" or "regression", default="auto"
    types : dict, default=None
        For a column's name, "number", "boolean", "category", "text", "date" or "ignore", in place
        of what would be inferred.
    candidates : dict by name, or list, default=None
        In place of the usual families. Each is an estimator, an (estimator, grid) pair, an unfitted
        search, or the name of a usual family. The baseline is always tried.
    cv : int, splitter or iterable of splits, default=None
        By default, shuffled and stratified fifths: more of them for a small table, and fewer for a
        large one. Copies of test rows are taken out of any training set.
    groups : a value for each row, or the name of a column of `X`, default=None
        Rows of one group stay on one side of a split.
    time_budget : float, default=None
        Seconds for the searches. The first family always finishes, and the refit comes on top.
    random_state : int, RandomState or None, default=None
    n_jobs : int, default=None
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"

    Returns
    -------
    Selection
        It predicts from raw rows, and prints as a report.
    """
    p.check_domains("select", locals(), _DOMAINS)
    refuse_dask("select", X, y, groups)
    deadline = None if time_budget is None else monotonic() + time_budget
    seed, device = seed_of(random_state), _settled(device, X)
    task = task_for(scoring, task)
    problem = read_problem(X, y, groups, task, types or {})
    target, layout = problem.target, layout_of(problem.columns)
    effort, weighs = (
        choose_effort(layout, target, time_budget),
        wants_class_weights(scoring, target),
    )
    catalogue = Catalogue(layout, target, effort.is_lean, deadline is not None, weighs, seed)
    families = catalogue.families(candidates)

    metric, scorer = metric_name(scoring, target), search_scoring(scoring, target)
    splitter = Splitter(problem, effort, get_scorer(scorer), seed)
    trials = Trials(target.y, *splitter.nested(cv), scorer, n_jobs, device, deadline)
    findings = [
        *about_columns(problem.columns, is_random=cv is None or isinstance(cv, Integral)),
        *about_target(target, problem.table.n_rows, task, None if scoring else metric),
        *problem.findings,
        *splitter.findings,
        *about_effort(effort, choose_effort(layout, target), cv is not None),
    ]
    with progress.showing("Selecting", len(families) + 1):
        for name, family in families.items():
            trials.attempt(name, family, _input_of(family, problem))
        selection = _conclude(problem, families, trials, metric, findings)
    if callable(scoring):
        selection._scorer = scoring
    return selection


def _settled(device: str | Sequence[str], X: Any) -> str | Sequence[str]:
    """The table is read on the host, but one that came from a GPU is fitted there."""
    holder = device_of(adopt(X))
    is_open = isinstance(device, str) and requested_device(device) in ("auto", "cuda")
    return holder.name if is_open and holder.is_gpu else device


def _input_of(family: Family, problem: Problem) -> Any:
    if not family.reads_table:
        return problem.X
    return _safe_indexing(own_columns(problem.columns, problem.table, True), problem.target.rows)


def _conclude(
    problem: Problem,
    families: Mapping[str, Family],
    trials: Trials,
    metric: str,
    findings: list[Finding],
) -> Selection:
    target, searches = problem.target, {name: t.search for name, t in trials.finished.items()}
    if len(searches) < 2:
        raise ValueError("\n".join(trials.failures))
    comparison = compare(searches)
    family, best_params = families[comparison.best], searches[comparison.best].best_params_
    winner = make_candidate(family.estimator, best_params, "auto")
    fitted, held_out = refit(winner, _input_of(family, problem), target, trials)
    estimate, reach = trials.estimate()
    return Selection(
        task_="classification" if target.has_classes else "regression",
        target_=problem.target_name,
        classes_=target.classes if target.has_classes else None,
        positive_class_=target.positive,
        columns_=problem.columns,
        findings_=gravest_first([*findings, *trials.findings()]),
        metric_=metric,
        estimate_=estimate,
        interval_=within_range(metric, estimate, Interval(estimate - reach, estimate + reach)),
        comparison_=measured_as(metric, comparison),
        best_name_=comparison.best,
        best_params_=family.own_names(best_params),
        best_estimator_=fitted,
        cv_results_={name: _results(search, families[name]) for name, search in searches.items()},
        held_out_=held_out,
        skipped_=tuple(name for name in families if name not in searches),
        n_rows_=len(target.y),
        n_splits_=len(trials.outer),
        _has_names=problem.table.has_names,
        _reads_table=family.reads_table,
    )


def _results(search: Any, family: Family) -> dict[str, Any]:
    results = family.own_names(search.cv_results_)
    return results | {"params": list(map(family.own_names, results["params"]))}
