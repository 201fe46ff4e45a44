"""refit="one_se": the simplest candidate within one standard error of the best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpuselect.learner import Learner
from gpuselect.search.candidates import make_learners
from gpuselect.search.evaluation import Evaluation
from gpuselect.search.steps import dissect

ONE_SE = "one_se"


def check_comparable(estimator: Any, settings: Sequence[Mapping[str, Any]]) -> None:
    for params in settings:
        last = dissect(estimator, params).last
        if not isinstance(last, Learner):
            raise ValueError(
                f'refit="one_se" needs gpuselect\'s learners, which say what simpler means, and '
                f"{type(last).__name__} is not one. Pass a function as refit instead."
            )


def simplest_within_one_se(
    evaluation: Evaluation, results: Mapping[str, Any], metric: str, best: int
) -> int:
    """Of equally simple candidates, the one with the best score."""
    n_splits, means = evaluation.ledger.n_splits, results[f"mean_test_{metric}"]
    if n_splits < 2:
        raise ValueError('refit="one_se" needs at least two splits, to have a standard error.')
    standard_error = results[f"std_test_{metric}"][best] / np.sqrt(n_splits - 1)

    def rank(index: int) -> tuple[tuple[float, ...], float]:
        anatomy = dissect(evaluation.task.estimator, evaluation.settings[index])
        (learner,) = make_learners(anatomy.last, [anatomy.last_params], "auto")
        return learner._complexity(evaluation.task.n_rows), -means[index]

    close = np.flatnonzero(means >= means[best] - standard_error).tolist()
    return int(min(close, key=rank, default=best))
