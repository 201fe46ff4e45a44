"""The public call: read the table, try each family, compare, estimate and refit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from scipy import stats
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from gpuselect.backend import parameters as p
from gpuselect.backend.errors import DeviceError, NotSupportedError
from gpuselect.backend.inputs import adopt
from gpuselect.backend.placement import choose_device, device_of, requested_device
from gpuselect.backend.random import seed_of
from gpuselect.comparison.compare import compare
from gpuselect.search.candidates import make_candidate
from gpuselect.selection.effort import choose_effort
from gpuselect.selection.families import BASELINE, STEP, Catalogue, Family
from gpuselect.selection.features import layout_of, own_columns
from gpuselect.selection.findings import Finding, about_columns, about_target
from gpuselect.selection.problem import Problem, read_problem
from gpuselect.selection.refitting import refit
from gpuselect.selection.result import CUSTOM, Selection
from gpuselect.selection.splits import Splitter
from gpuselect.selection.target import default_metric, scoring_for
from gpuselect.selection.trials import (
    OutOfTime,
    Terms,
    Trial,
    nested_scores,
    standard_error,
)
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
    "device": p.DEVICE,
}
_FAVOUR_RARE_CLASSES = "balanced_accuracy", "f1", "recall", "jaccard", "matthews_corrcoef"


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
    device: str = "auto",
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
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"

    Returns
    -------
    Selection
        It predicts from raw rows, and prints as a report.
    """
    p.check_domains("select", locals(), _DOMAINS)
    deadline = None if time_budget is None else monotonic() + time_budget
    seed, device = seed_of(random_state), _settled(device, X)
    problem = read_problem(X, y, groups, task, types or {})
    target, layout = problem.target, layout_of(problem.columns)
    metric = default_metric(target) if scoring is None else CUSTOM if callable(scoring) else scoring
    scorer = scoring if callable(scoring) else scoring_for(metric, target.positive)
    effort = choose_effort(layout, target)
    weighs = bool(scoring) and target.is_imbalanced and metric.startswith(_FAVOUR_RARE_CLASSES)
    families = Catalogue(layout, target, effort.is_lean, weighs, seed).families(candidates)
    splitter = Splitter(problem, effort, get_scorer(scorer), seed)
    outer = splitter.outer(cv)
    inner = [splitter.inner(outer, number) for number in range(len(outer))]
    findings = [
        *problem.leaks,
        *about_columns(problem.columns, cv is not None),
        *about_target(target, problem.table.n_rows, task, None if scoring else metric),
        *problem.copies,
        *splitter.findings,
    ]
    terms = Terms(target.y, outer, inner, scorer, n_jobs, device)
    trials = _try_all(families, problem, terms, deadline, findings)
    comparison = compare({name: trial.search for name, trial in trials.items()})
    family, search = families[comparison.best], trials[comparison.best].search
    estimate, interval = _estimate(list(trials.values()), search.split_record_.test_to_train)
    winner = make_candidate(family.estimator, search.best_params_, "auto")
    fitted, held_out = refit(winner, _input_of(family, problem), target, terms)
    selection = Selection(
        task_="classification" if target.has_classes else "regression",
        target_=problem.target_name,
        classes_=target.classes if target.has_classes else None,
        positive_class_=target.positive,
        columns_=problem.columns,
        findings_=tuple(findings),
        metric_=metric,
        estimate_=estimate,
        interval_=interval,
        comparison_=replace(comparison, measure=metric),
        best_name_=comparison.best,
        best_params_=_unprefixed(search.best_params_, family),
        best_estimator_=fitted,
        cv_results_={name: _results(t.search, families[name]) for name, t in trials.items()},
        held_out_=held_out,
        skipped_=tuple(name for name in families if name not in trials),
        n_rows_=len(target.y),
        n_splits_=len(terms.outer),
        _has_names=problem.table.has_names,
        _reads_table=family.reads_table,
    )
    if callable(scoring):
        selection._scorer = scoring
    return selection


def _settled(device: str, X: Any) -> str:
    """The table is read on the host, but one that came from a GPU is fitted there."""
    if requested_device(device) != "auto":
        choose_device(device, None)  # a device that is missing is an error before any work
        return device
    holder = device_of(adopt(X))
    return holder.name if holder.is_gpu else device


def _input_of(family: Family, problem: Problem) -> Any:
    if not family.reads_table:
        return problem.X
    return _safe_indexing(own_columns(problem.columns, problem.table, True), problem.target.rows)


def _try_all(
    families: Mapping[str, Family],
    problem: Problem,
    terms: Terms,
    deadline: float | None,
    findings: list[Finding],
) -> dict[str, Trial]:
    trials: dict[str, Trial] = {}
    late, failures = [], []
    for name, family in families.items():
        try:
            limit = deadline if len(trials) > 1 else None
            trials[name] = terms.attempt(family, _input_of(family, problem), limit)
        except OutOfTime:
            late.append(name)
        except (DeviceError, NotSupportedError):
            raise
        except ValueError as error:
            if name == BASELINE:
                raise
            failures.append(f"{name!r} could not be fitted: {' '.join(str(error).split())}")
    if len(trials) < 2:
        raise ValueError("\n".join(failures))
    findings += [Finding("failure", message) for message in failures]
    if late:
        findings.append(Finding("budget", f"The time budget left no room for {', '.join(late)}."))
    return trials


def _estimate(trials: Sequence[Trial], test_to_train: float) -> tuple[float, Interval]:
    scores = nested_scores(trials)
    reach = stats.t.isf(0.025, len(scores) - 1) * standard_error(scores, test_to_train)
    mean = float(scores.mean())
    return mean, Interval(float(mean - reach), float(mean + reach))


def _unprefixed(params: Mapping[str, Any], family: Family) -> dict[str, Any]:
    return {name.removeprefix(STEP * family.is_prepared): value for name, value in params.items()}


def _results(search: Any, family: Family) -> dict[str, Any]:
    """With the learner's own names for its parameters."""
    prefix = "param_" + STEP * family.is_prepared
    results = {key.replace(prefix, "param_", 1): one for key, one in search.cv_results_.items()}
    return results | {"params": [_unprefixed(params, family) for params in results["params"]]}
