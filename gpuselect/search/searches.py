"""Grid and randomised searches.

They inherit prediction, tags and display from scikit-learn's classes, and replace `fit`.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import get_config, model_selection

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.files import FilePath
from gpuselect.backend.inputs import on_host
from gpuselect.backend.parameters import BOOLEAN, CALLABLE, NONE, check_domains, instances, integers
from gpuselect.backend.partitions import is_dask
from gpuselect.learner import is_batched, replace_fitted
from gpuselect.rows.predicting import score_spread
from gpuselect.search.candidates import sample_weight_of
from gpuselect.search.checkpoint import FINGERPRINT_SEED, Checkpoint, seeded
from gpuselect.search.dispatch import open_evaluation
from gpuselect.search.evaluation import OPTION_DOMAINS, Evaluation, Options
from gpuselect.search.fingerprint import fingerprint
from gpuselect.search.ledger import require_room
from gpuselect.search.one_se import ONE_SE, check_comparable, simplest_within_one_se
from gpuselect.search.partitioned import make_any_task
from gpuselect.search.results import best_index, tabulate
from gpuselect.search.scorers import SINGLE, is_multimetric, make_scorers
from gpuselect.search.task import Task

_DOMAINS = OPTION_DOMAINS | {
    "refit": BOOLEAN | instances(str, "a scorer's name or 'one_se'") | CALLABLE,
    "return_train_score": BOOLEAN,
    "checkpoint": NONE | instances(str | PathLike, "a path"),
}


class _Search:
    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    pre_dispatch: int | str
    error_score: Any
    return_train_score: bool
    device: str | Sequence[str]
    checkpoint: FilePath | None
    _is_clone = False

    @abstractmethod
    def _settings(self, seed: int | None = None) -> list[Mapping[str, Any]]:
        """`seed` is a checkpoint's, and stands in for `random_state=None`."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Evaluate every candidate on every split, and refit the best on all the data.

        `groups` goes to the splitter, `sample_weight` to the estimator and the scorers, and any
        other keyword to the estimator's `fit`.
        """
        check_domains(type(self).__name__, vars(self), _DOMAINS)
        scorers = make_scorers(self.estimator, self.scoring)
        if is_multimetric(self.scoring):
            self._check_refit([scorer.name for scorer in scorers])
        groups = None if get_config()["enable_metadata_routing"] else params.pop("groups", None)
        task = make_any_task(
            self.estimator,
            X,
            y,
            self.cv,
            scorers,
            params,
            groups=groups,
            device=self.device,
            weigh_scores=True,
        )
        options = Options(self.n_jobs, self.pre_dispatch, self.error_score, self.return_train_score)
        checkpoint = None
        if self.checkpoint is None:
            settings = fitted_settings = self._settings()
        else:
            task, checkpoint = self._open_checkpoint(self.checkpoint, task, options)
            settings = self._settings(checkpoint.seed)
            fitted_settings = seeded(settings, checkpoint.seed)
        task.log_splits()
        with open_evaluation(task, fitted_settings, options) as evaluation:
            if self.refit == ONE_SE:
                check_comparable(self.estimator, evaluation.settings)
            plan = evaluation.run(checkpoint)
            if self.verbose:
                print(plan)
            evaluation.ledger.report_errors()
            fitted = self._conclude(evaluation, settings)
        evaluation.report_convergence()
        fitted |= {"plan_": plan, "n_splits_": plan.n_splits, "split_record_": task.split_record()}
        replace_fitted(self, fitted)
        return self

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()  # type: ignore[misc]
        if self.checkpoint is not None:
            twin._is_clone = True
        return twin

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The refitted estimator's score, by the scorer that chose it."""
        best: Any = getattr(self, "best_estimator_", None)
        if is_dask(X) and is_batched(best):
            scorers = {one.name: one for one in make_scorers(best, self.scoring)}
            scorer = scorers[self.refit if is_multimetric(self.scoring) else SINGLE]
            weights = sample_weight_of(best, params)
            return score_spread(best, X, y, weights, scorer.standard_name or scorer.call)
        return super().score(on_host(X), on_host(y), **params)  # type: ignore[misc]

    def set_callbacks(self, *callbacks: Any) -> Self:
        raise NotSupportedError(
            "Callbacks are not supported: a batch has no separate fits to report."
        )

    def _open_checkpoint(
        self, path: FilePath, task: Task, options: Options
    ) -> tuple[Task, Checkpoint]:
        """Returns the task with the checkpoint's seed wherever it had none."""
        if isinstance(task.cv, Iterator):
            task = replace(task, cv=model_selection.check_cv(task.cv))
        fixed = replace(task, cv=seeded(task.cv, FINGERPRINT_SEED))
        given = fingerprint(fixed, self._settings(FINGERPRINT_SEED), options)
        checkpoint = Checkpoint(path, given, self._is_clone)
        estimator, cv = seeded((task.estimator, task.cv), checkpoint.seed)
        return replace(task, estimator=estimator, cv=cv), checkpoint

    def _conclude(
        self, evaluation: Evaluation, settings: list[Mapping[str, Any]]
    ) -> dict[str, Any]:
        ledger, names = evaluation.ledger, evaluation.score_names()
        multimetric = is_multimetric(self.scoring) or names != [SINGLE]
        if multimetric:
            self._check_refit(names)
        results = tabulate(ledger, settings, names, self.return_train_score)
        calls = {scorer.name: scorer.call for scorer in evaluation.task.scorers}
        fitted: dict[str, Any] = {
            "cv_results_": results,
            "multimetric_": multimetric,
            "scorer_": calls if is_multimetric(self.scoring) else calls[SINGLE],
        }
        if self.refit or not multimetric:
            metric = self.refit if multimetric else SINGLE
            best = best_index(results, self.refit, metric, ledger)
            if self.refit == ONE_SE:
                best = simplest_within_one_se(evaluation, results, metric, best)
            fitted["best_index_"], fitted["best_params_"] = best, results["params"][best]
            if not callable(self.refit):
                fitted["best_score_"] = results[f"mean_test_{metric}"][best]
        if self.refit:
            start = perf_counter()
            estimator = fitted["best_estimator_"] = evaluation.refit(best)
            fitted["refit_time_"] = perf_counter() - start
            if hasattr(estimator, "feature_names_in_"):
                fitted["feature_names_in_"] = estimator.feature_names_in_
        return fitted

    def _check_refit(self, names: list[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in names:
            hint = " That rule needs a single scorer." * (self.refit == ONE_SE)
            raise ValueError(
                f"For multi-metric scoring, refit must be one of {names}, a callable or False; "
                f"got {self.refit!r}.{hint}"
            )


class GridSearchCV(_Search, model_selection.GridSearchCV):
    """Try every setting of a grid, sharing the work that the fits have in common.

    It has the parameters and attributes of scikit-learn's `GridSearchCV`, and these.

    Parameters
    ----------
    refit : also "one_se"
        Choose the simplest candidate whose mean score is within one standard error of the best.
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"
        Where gpuselect's learners are fitted and scored.
    checkpoint : path, default=None
        A file that keeps the scores as they come, so that a search that was stopped resumes.

    Attributes
    ----------
    plan_ : Plan
        What was shared, what was looped and where it ran. Print it.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        device: str | Sequence[str] = "auto",
        checkpoint: FilePath | None = None,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.device, self.checkpoint = device, checkpoint

    def _settings(self, seed: int | None = None) -> list[Mapping[str, Any]]:
        grid = model_selection.ParameterGrid(self.param_grid)
        require_room(grid.__len__())  # len() would overflow
        return list(grid)


class RandomizedSearchCV(_Search, model_selection.RandomizedSearchCV):
    """Try `n_iter` random settings, sharing the work that the fits have in common.

    It has the parameters and attributes of scikit-learn's `RandomizedSearchCV`, and these.

    Parameters
    ----------
    refit : also "one_se"
        Choose the simplest candidate whose mean score is within one standard error of the best.
    device : "auto", "cpu", "cuda", "cuda:N", "cuda:all" or a list of GPUs, default="auto"
        Where gpuselect's learners are fitted and scored.
    checkpoint : path, default=None
        A file that keeps the scores as they come, so that a search that was stopped resumes.

    Attributes
    ----------
    plan_ : Plan
        What was shared, what was looped and where it ran. Print it.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        device: str | Sequence[str] = "auto",
        checkpoint: FilePath | None = None,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.device, self.checkpoint = device, checkpoint

    def _settings(self, seed: int | None = None) -> list[Mapping[str, Any]]:
        check_domains(type(self).__name__, vars(self), {"n_iter": integers(1)})
        draws = {"random_state": self.random_state}
        draws = draws if seed is None else seeded(draws, seed)
        sampler = model_selection.ParameterSampler(self.param_distributions, self.n_iter, **draws)
        require_room(len(sampler))
        return list(sampler)
