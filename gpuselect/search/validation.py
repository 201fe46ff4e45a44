"""Cross-validation of one estimator: a search with one candidate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import model_selection

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.inputs import like_input, on_host, refuse_dask
from gpuselect.backend.parameters import check_domains, options
from gpuselect.backend.types import HostArray
from gpuselect.learner import is_batched
from gpuselect.search.candidates import make_candidate
from gpuselect.search.dispatch import open_batches, open_evaluation
from gpuselect.search.evaluation import OPTION_DOMAINS, Options
from gpuselect.search.held_out import as_partition, held_out_predictions
from gpuselect.search.partitioned import SpreadTask, make_any_task
from gpuselect.search.scorers import is_multimetric, make_scorers
from gpuselect.search.task import OUT_OF_BAG, make_task

_METHODS = options("predict", "predict_proba", "predict_log_proba", "decision_function")


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
    device: str = "auto",
) -> dict[str, Any]:
    """Scores and times for each split.

    It has the parameters of scikit-learn's `cross_validate`, and one more.

    Parameters
    ----------
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"
        Where gpuselect's learners are fitted and scored.

    Returns
    -------
    dict of arrays
        With "fit_time", "score_time", and "test_score" or a "test_NAME" for each of several scores.
    """
    check_domains("cross_validate", locals(), OPTION_DOMAINS)
    scorers = make_scorers(estimator, scoring)
    task = make_any_task(
        estimator, X, y, cv, scorers, params or {}, groups=groups, device=device, weigh_scores=False
    )
    if return_indices:
        if isinstance(task, SpreadTask):
            raise NotSupportedError("return_indices=True is not supported on Dask partitions.")
        splits = [(split.train, split.test) for split in task.splits()]
        task = task.with_splits(iter(splits), len(splits))
    wanted = Options(n_jobs, pre_dispatch, error_score, return_train_score, return_estimator)
    with open_evaluation(task, [{}], wanted) as evaluation:
        plan, ledger = evaluation.run(), evaluation.ledger
    if verbose:
        print(plan)
    ledger.report_errors()
    evaluation.report_convergence()
    results: dict[str, Any] = {
        name: ledger.column(name)[0].copy() for name in ("fit_time", "score_time")
    }
    if return_estimator:
        results["estimator"] = [
            ledger.estimators[i, 0]
            if (i, 0) in ledger.estimators
            else make_candidate(estimator, {}, task.device)
            for i in range(ledger.n_splits)
        ]
    if return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    for name in evaluation.score_names():
        for part in ("test", "train") if return_train_score else ("test",):
            results[f"{part}_{name}"] = ledger.column(f"{part}_{name}")[0]
    return results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: Any = np.nan,
    device: str = "auto",
) -> HostArray:
    """The score on each split.

    It has the parameters of scikit-learn's `cross_val_score`, and one more.

    Parameters
    ----------
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"
        Where gpuselect's learners are fitted and scored.

    Returns
    -------
    array of shape (splits,)
    """
    arguments = dict(locals())
    results = {} if is_multimetric(scoring) else cross_validate(**arguments)
    if "test_score" not in results:
        raise ValueError("cross_val_score takes one scorer. For several, use cross_validate.")
    scores: HostArray = results["test_score"]
    return scores


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    method: str = "predict",
    device: str = "auto",
) -> Any:
    """Each row's prediction by the model that did not train on it, in the array type of `X`.

    It follows scikit-learn's `cross_val_predict`. `device` is where gpuselect's learners run.
    """
    domains = OPTION_DOMAINS | {"method": _METHODS}
    check_domains("cross_val_predict", locals() | {"error_score": "raise"}, domains)
    refuse_dask("cross_val_predict", X, y)
    task = make_task(
        estimator, X, y, cv, [], params or {}, groups=groups, device=device, weigh_scores=False
    )
    if task.cv == OUT_OF_BAG:
        raise ValueError(
            'cross_val_predict takes no cv="oob". Set oob_score=True, and fit the model.'
        )
    if not is_batched(estimator) or task.has_several_labels:
        result = model_selection.cross_val_predict(
            make_candidate(estimator, {}, task.device),
            task.host_X,
            task.y,
            groups=on_host(groups),
            cv=task.cv,
            n_jobs=n_jobs,
            verbose=verbose,
            params={name: on_host(value) for name, value in (params or {}).items()},
            pre_dispatch=pre_dispatch,
            method=method,
        )
        return like_input(result, X) if isinstance(result, np.ndarray) else result
    if not hasattr(estimator, method):
        raise AttributeError(f"{type(estimator).__name__} has no method {method!r}.")
    if type(task.cv) is not model_selection.LeaveOneOut:
        task = task.with_splits(as_partition(task.splits(), task.n_rows), task.expected_splits)
    with open_batches(task, [{}], Options(n_jobs, pre_dispatch, "raise")) as evaluation:
        result = like_input(held_out_predictions(evaluation, method), X)
    evaluation.report_convergence()
    return result
