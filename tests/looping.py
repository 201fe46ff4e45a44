"""The plain loop that a batch must equal, and splits that are hard to batch."""

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, ShuffleSplit

from tests.samples import fit_rows


def awkward_splits(rng, n_rows):
    """Plain folds, shuffled rows, and training rows that repeat."""
    rows = np.arange(n_rows)
    drawn = rng.integers(n_rows, size=n_rows)
    return [
        next(KFold(3).split(rows)),
        next(ShuffleSplit(test_size=0.3, random_state=int(rng.integers(99))).split(rows)),
        (drawn, np.setdiff1d(rows, drawn)),
    ]


def loop(estimator, settings, X, y, weights, splits):
    for params in settings:
        for train, test in splits:
            yield fit_rows(clone(estimator).set_params(**params), X, y, weights, train), test


def loop_scores(estimator, settings, X, y, weights, splits, scoring):
    scores = [
        get_scorer(scoring)(
            model, X[test], y[test], sample_weight=None if weights is None else weights[test]
        )
        for model, test in loop(estimator, settings, X, y, weights, splits)
    ]
    return np.reshape(scores, (len(settings), len(splits)))
