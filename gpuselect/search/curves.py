"""Validation and learning curves: searches whose training scores are kept too."""

import warnings
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.inputs import on_host, refuse_dask
from gpuselect.backend.parameters import check_domains
from gpuselect.backend.types import HostArray
from gpuselect.search.dispatch import open_evaluation
from gpuselect.search.evaluation import OPTION_DOMAINS, Options
from gpuselect.search.ledger import Ledger
from gpuselect.search.partitioned import make_any_task
from gpuselect.search.scorers import SINGLE, is_multimetric, make_scorers
from gpuselect.search.task import Task

_TRAIN_SIZES = np.linspace(0.1, 1.0, 5)
_SCORES = f"train_{SINGLE}", f"test_{SINGLE}"


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> tuple[HostArray, HostArray]:
    """Training and test scores for each value of one parameter, on each split.

    It has the parameters of scikit-learn's `validation_curve`, and one more.

    Parameters
    ----------
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"
        Where gpuselect's learners are fitted and scored.

    Returns
    -------
    train_scores, test_scores : arrays of shape (values, splits)
    """
    task = _make_task("validation_curve", locals())
    settings = [{param_name: value} for value in on_host(param_range)]
    ledger = _run(task, settings, Options(n_jobs, pre_dispatch, error_score, True), verbose)
    return ledger.column(_SCORES[0]), ledger.column(_SCORES[1])


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = _TRAIN_SIZES,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = np.nan,
    return_times: bool = False,
    params: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> tuple[HostArray, ...]:
    """Training and test scores for each size of training set, on each split.

    It has the parameters of scikit-learn's `learning_curve`, and one more.

    Parameters
    ----------
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"
        Where gpuselect's learners are fitted and scored.

    Returns
    -------
    sizes : array of numbers of rows
    train_scores, test_scores : arrays of shape (sizes, splits)
        With `return_times`, the fit and score times follow, in the same shape.
    """
    refuse_dask("learning_curve", X, y)
    task = _make_task("learning_curve", locals())
    if exploit_incremental_learning:
        raise NotSupportedError("exploit_incremental_learning=True is not supported.")
    splits, generator = task.splits(), check_random_state(random_state)
    first = next(splits)
    sizes = _count_rows(train_sizes, len(first.train))

    def shortened() -> Iterator[tuple[HostArray, HostArray]]:
        for _, train, test in chain([first], splits):
            train = generator.permutation(train) if shuffle else train
            yield from ((train[:size], test) for size in sizes)

    longer = task.with_splits(shortened(), task.expected_splits * len(sizes))
    ledger = _run(longer, [{}], Options(n_jobs, pre_dispatch, error_score, True), verbose)
    columns = (*_SCORES, "fit_time", "score_time") if return_times else _SCORES
    return sizes, *(ledger.column(name).reshape(-1, len(sizes)).T for name in columns)


def _make_task(name: str, given: Mapping[str, Any]) -> Task:
    check_domains(name, given, OPTION_DOMAINS)
    if is_multimetric(given["scoring"]):
        raise ValueError(f"{name} takes one scorer.")
    scorers = make_scorers(given["estimator"], given["scoring"])
    job = given["estimator"], given["X"], given["y"], given["cv"], scorers, given["params"] or {}
    return make_any_task(*job, groups=given["groups"], device=given["device"], weigh_scores=False)


def _run(task: Task, settings: list[dict[str, Any]], options: Options, verbose: int) -> Ledger:
    with open_evaluation(task, settings, options) as evaluation:
        plan = evaluation.run()
    if verbose:
        print(plan)
    evaluation.ledger.report_errors()
    evaluation.report_convergence()
    if evaluation.score_names() != [SINGLE]:
        raise ValueError("A curve takes one scorer, and this one returned several scores.")
    return evaluation.ledger


def _count_rows(train_sizes: Any, most: int) -> HostArray:
    """Fractions of `most`, or numbers of rows, as distinct numbers of rows in order."""
    given = np.asarray(on_host(train_sizes))
    limit = 1 if given.dtype.kind == "f" else most
    is_list = given.ndim == 1 and given.size > 0 and given.dtype.kind in "fiu"
    if not (is_list and (given > 0).all() and (given <= limit).all()):
        raise ValueError(
            f"train_sizes must be fractions in (0, 1], or numbers of rows from 1 to {most}; "
            f"got {train_sizes}."
        )
    sizes: HostArray = np.unique(np.maximum((given * (most // limit)).astype(int), 1))
    if len(sizes) < len(given):
        message = (
            f"Removed duplicate entries from train_sizes: {len(sizes)} of {len(given)} remain."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return sizes
