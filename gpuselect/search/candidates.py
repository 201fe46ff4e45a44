"""From parameter settings to estimators."""

from collections.abc import Mapping, Sequence
from copy import copy
from difflib import get_close_matches
from typing import Any

from sklearn.base import clone

from gpuselect.learner import Learner


def make_candidate(estimator: Any, params: Mapping[str, Any], device: str) -> Any:
    """An unfitted estimator with `params`, whose learners run on a search's explicit `device`."""
    candidate = clone(estimator).set_params(**clone(params, safe=False))
    for learner in learners_in(candidate):
        _place(learner, device)
    return candidate


def make_learners(
    learner: Learner, settings: Sequence[Mapping[str, Any]], device: str
) -> list[Learner]:
    """`make_candidate` for each setting, without the cost of cloning: a learner nests nothing."""
    base, learners = clone(learner), []
    for params in settings:
        learners.append(copy(base))
        vars(learners[-1]).update(params)
        _place(learners[-1], device)
    return learners


def learners_in(estimator: Any) -> list[Learner]:
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return [part for part in parts if isinstance(part, Learner)]


def _place(learner: Learner, device: str) -> None:
    if device == "auto":
        return
    if learner.device not in ("auto", device):
        raise ValueError(
            f"The search has device={device!r}, but its {type(learner).__name__} has "
            f'device={learner.device!r}. Leave one of them as "auto".'
        )
    learner.device = device


def check_names(estimator: Any, settings: Sequence[Mapping[str, Any]]) -> None:
    """Refuse a misspelt parameter before the first fit."""
    if not settings:
        raise ValueError("The grid is empty: there are no candidates to evaluate.")
    known = estimator.get_params(deep=True)
    for params in settings:
        for name in params.keys() - known.keys():
            if any(name.startswith(f"{step}__") for step in params):
                clone(estimator).set_params(**clone(params, safe=False))  # of a step swapped in
                continue
            near = get_close_matches(str(name), known, n=1)
            advice = f"Did you mean {near[0]!r}?" if near else f"It has {sorted(known)}."
            raise ValueError(f"Invalid parameter {name!r} for {type(estimator).__name__}. {advice}")
