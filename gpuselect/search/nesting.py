"""Estimators that split their own training rows, inside a split that repeats rows.

A copy of a row on each side of an inner split would reward the candidate that memorises.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import TargetEncoder

from gpuselect.backend.types import HostArray
from gpuselect.model import Model
from gpuselect.resampling.copies import CopiesTogether

# These give their parts the rows that they were given, in the same order.
_KEEP_THE_ROWS = (
    ColumnTransformer,
    FeatureUnion,
    Pipeline,
    TransformedTargetRegressor,
    VotingClassifier,
    VotingRegressor,
)


@contextmanager
def copies_together(estimator: Any, origins: HostArray) -> Iterator[None]:
    """While `estimator` is fitted, its inner splits keep rows of equal `origins` on one side."""
    owners = {id(part): (part, part.cv) for part in _splitting_parts(estimator)}
    if owners and np.bincount(origins).max() > 1:
        for part, cv in owners.values():
            options = {"classifier": is_classifier(part) or is_classifier(estimator)}
            part.cv = CopiesTogether(cv, origins, options | _shuffling(part))
    try:
        yield
    finally:
        for part, cv in owners.values():
            part.cv = cv


def _splitting_parts(estimator: Any) -> Iterator[Any]:
    if isinstance(estimator, _KEEP_THE_ROWS):
        for name, part in estimator.get_params(deep=True).items():
            if "__" not in name and hasattr(part, "get_params"):
                yield from _splitting_parts(part)
    elif hasattr(estimator, "cv") and _takes_a_splitter(estimator):
        yield estimator


def _takes_a_splitter(estimator: Any) -> bool:
    """Other libraries may mean something else by a number or None."""
    if hasattr(estimator.cv, "get_n_splits"):
        return True
    if estimator.cv is None and hasattr(estimator, "gcv_mode"):  # RidgeCV's closed form
        return isinstance(estimator, Model)
    is_known = estimator.fit.__module__.startswith(("sklearn.", "gpuselect."))
    return is_known and (estimator.cv is None or isinstance(estimator.cv, Integral))


def _shuffling(estimator: Any) -> dict[str, Any]:
    """Of the estimators that take a number of folds, only this one shuffles them."""
    if not isinstance(estimator, TargetEncoder) or estimator.shuffle is False:
        return {}
    seed = estimator.random_state
    return {"shuffle": True, "random_state": None if isinstance(seed, str) else seed}
