"""Grid and randomised searches.

They inherit prediction, tags and display from scikit-learn's classes, and replace `fit`.
"""

from abc import abstractmethod
from collections.abc import Mapping
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import get_config, model_selection

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.inputs import on_host
from gpuselect.backend.parameters import BOOLEAN, CALLABLE, check_domains, instances, integers
from gpuselect.learner import replace_fitted
from gpuselect.search.dispatch import open_evaluation
from gpuselect.search.evaluation import OPTION_DOMAINS, Evaluation, Options
from gpuselect.search.one_se import ONE_SE, check_comparable, simplest_within_one_se
from gpuselect.search.results import best_index, tabulate
from gpuselect.search.scorers import SINGLE, is_multimetric, make_scorers
from gpuselect.search.task import make_task

_DOMAINS = OPTION_DOMAINS | {
    "refit": BOOLEAN | instances(str, "a scorer's name or 'one_se'") | CALLABLE,
    "return_train_score": BOOLEAN,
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
    device: str

    @abstractmethod
    def _settings(self) -> list[Mapping[str, Any]]: ...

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
        task = make_task(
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
        task.log_splits()
        options = Options(self.n_jobs, self.pre_dispatch, self.error_score, self.return_train_score)
        with open_evaluation(task, self._settings(), options) as evaluation:
            if self.refit == ONE_SE:
                check_comparable(self.estimator, evaluation.settings)
            plan = evaluation.run()
            if self.verbose:
                print(plan)
            evaluation.ledger.report_errors()
            fitted = self._conclude(evaluation) | {"plan_": plan, "n_splits_": plan.n_splits}
        evaluation.report_convergence()
        replace_fitted(self, fitted | {"split_record_": task.split_record()})
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The refitted estimator's score, by the scorer that chose it."""
        return super().score(on_host(X), on_host(y), **params)  # type: ignore[misc]

    def set_callbacks(self, *callbacks: Any) -> Self:
        raise NotSupportedError(
            "Callbacks are not supported: a batch has no separate fits to report."
        )

    def _conclude(self, evaluation: Evaluation) -> dict[str, Any]:
        ledger, names = evaluation.ledger, evaluation.score_names()
        multimetric = is_multimetric(self.scoring) or names != [SINGLE]
        if multimetric:
            self._check_refit(names)
        results = tabulate(ledger, evaluation.settings, names, self.return_train_score)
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
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where gpuselect's learners are fitted and scored.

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
        device: str = "auto",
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
        self.device = device

    def _settings(self) -> list[Mapping[str, Any]]:
        return list(model_selection.ParameterGrid(self.param_grid))


class RandomizedSearchCV(_Search, model_selection.RandomizedSearchCV):
    """Try `n_iter` random settings, sharing the work that the fits have in common.

    It has the parameters and attributes of scikit-learn's `RandomizedSearchCV`, and these.

    Parameters
    ----------
    refit : also "one_se"
        Choose the simplest candidate whose mean score is within one standard error of the best.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where gpuselect's learners are fitted and scored.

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
        device: str = "auto",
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
        self.device = device

    def _settings(self) -> list[Mapping[str, Any]]:
        check_domains(type(self).__name__, vars(self), {"n_iter": integers(1)})
        return list(
            model_selection.ParameterSampler(
                self.param_distributions, self.n_iter, random_state=self.random_state
            )
        )
