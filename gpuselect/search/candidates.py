"""From parameter settings to estimators."""

from collections.abc import Mapping, Sequence
from copy import copy
from difflib import get_close_matches
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gpuselect.learner import Learner, check_parameters
from gpuselect.model import Model
from gpuselect.search.ledger import tolerate


def make_candidate(estimator: Any, params: Mapping[str, Any], device: str) -> Any:
    """An unfitted estimator with `params`, whose learners run on a search's explicit `device`."""
    candidate = clone(estimator).set_params(**clone(params, safe=False))
    for learner in learners_in(candidate):
        _place(learner, device)
    return candidate


def make_learners(
    learner: Learner, settings: Sequence[Mapping[str, Any]], device: str
) -> list[Learner]:
    """`make_candidate` for each setting, without the cost of cloning what it leaves alone."""
    base, learners = clone(learner), []
    for params in settings:
        learners.append(copy(base))
        nested = {name: value for name, value in params.items() if "__" in name}
        vars(learners[-1]).update({k: v for k, v in params.items() if k not in nested})
        if nested:
            learners[-1].estimator = clone(learners[-1].estimator)
            learners[-1].set_params(**nested)
        _place(learners[-1], device)
    return learners


def sort_out(
    learners: Mapping[int, Learner], error_score: Any, needs_one: bool = True
) -> tuple[dict[int, Learner], list[str]]:
    """Those with valid parameters, and the errors of the others."""
    valid, errors = {}, []
    for index, learner in learners.items():
        try:
            check_parameters(learner)
            valid[index] = learner
        except ValueError as error:
            errors.append(error)
    if needs_one and not valid:
        raise errors[0]
    return valid, [tolerate(error, error_score) for error in errors]


def sample_weight_of(learner: Model, fit_params: Mapping[str, Any]) -> Any:
    for name in fit_params.keys() - {"sample_weight"}:
        raise TypeError(f"{type(learner).__name__}.fit() takes no argument {name!r}.")
    return fit_params.get("sample_weight")


def is_search(estimator: Any) -> bool:
    """One of gpuselect's, whose module imports this one."""
    return hasattr(estimator, "_settings") and hasattr(estimator, "device")


def learners_in(estimator: Any) -> list[Any]:
    """The parts that take a device, searches among them."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    return [part for part in parts if isinstance(part, Model) or is_search(part)]


def _place(learner: Model, device: str) -> None:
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
    own = set(estimator.get_params(deep=True))
    for params in settings:
        known = own
        for step in sorted(params, key=len):
            if hasattr(params[step], "get_params") or step.split("__")[-1] == "steps":
                known = _with_swapped(known, step, params[step])
        for name in params.keys() - known:
            near = get_close_matches(str(name), known, n=1)
            advice = f"Did you mean {near[0]!r}?" if near else f"It has {sorted(known)}."
            raise ValueError(f"Invalid parameter {name!r} for {type(estimator).__name__}. {advice}")


def _with_swapped(names: set[str], step: str, value: Any) -> set[str]:
    """The parameters that there are once `step` is set to an estimator, or to a list of steps."""
    if step.split("__")[-1] == "steps":
        prefix, inner = step.removesuffix("steps"), Pipeline(value)
    else:
        prefix, inner = f"{step}__", value
    added = set() if isinstance(inner, type) else {prefix + name for name in inner.get_params()}
    return {name for name in names if not name.startswith(prefix)} | added
