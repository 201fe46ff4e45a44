"""The `scoring` argument, as a list of scorers, and the call of one on one fitted model."""

import warnings
from collections.abc import Callable, Mapping
from inspect import signature
from numbers import Real
from typing import Any, NamedTuple

from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import check_scoring

SINGLE = "score"


class Scorer(NamedTuple):
    name: str
    call: Callable[..., Any]
    standard_name: str | None
    """scikit-learn's name for it, if it was asked for by that name or is a learner's default."""
    params: dict[str, Any]
    """Metadata to pass to it, for all rows."""


def is_multimetric(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def default_scoring(estimator: Any) -> str | None:
    """A name that means the same for every estimator of its kind, which `score` need not."""
    return "accuracy" if is_classifier(estimator) else "r2" if is_regressor(estimator) else None


def make_scorers(estimator: Any, scoring: Any) -> list[Scorer]:
    if not is_multimetric(scoring):
        return [_make_scorer(estimator, SINGLE, scoring)]
    check_scoring(estimator, scoring)  # for its errors
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return [_make_scorer(estimator, name, one) for name, one in named.items()]


def _make_scorer(estimator: Any, name: str, scoring: Any) -> Scorer:
    call = check_scoring(estimator, scoring)
    if scoring is None:
        scoring = "accuracy" if is_classifier(estimator) else "r2"
    return Scorer(name, call, scoring if isinstance(scoring, str) else None, {})


def weigh(scorer: Scorer, estimator: Any, weights: Any) -> Scorer:
    """Pass `sample_weight` to the scorer if it takes one."""
    routing = getattr(scorer.call, "get_metadata_routing", lambda: None)()
    if routing is not None and hasattr(routing, "score"):
        accepted = routing.score.requests
    else:  # a plain function, or a meta-estimator's own score
        accepted = signature(scorer.call if routing is None else estimator.score).parameters
    if "sample_weight" in accepted:
        return scorer._replace(params={"sample_weight": weights})
    warnings.warn(
        f"The scorer {scorer.call} does not take sample_weight, so its scores are not weighted.",
        stacklevel=4,
    )
    return scorer


def as_numbers(scorer: Scorer, result: Any) -> dict[str, float]:
    """A scorer's result by name. A lone function may return several numbers."""
    if isinstance(result, Mapping) and scorer.name == SINGLE:
        return {name: _as_number(scorer, value) for name, value in result.items()}
    return {scorer.name: _as_number(scorer, result)}


def _as_number(scorer: Scorer, value: Any) -> float:
    if getattr(value, "size", None) == 1:
        value = value.item()
    if not isinstance(value, Real):
        raise ValueError(f"scoring must return a number; {scorer.call} returned {value!r}.")
    return float(value)
