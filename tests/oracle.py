"""Slow and obvious references, which share no code with the package."""

from fractions import Fraction

import numpy as np
import sklearn
from scipy.special import xlogy
from sklearn import linear_model


def weighted_impurity(criterion, y, weights):
    total = weights.sum()
    if criterion in ("gini", "entropy"):
        shares = np.array([weights[y == label].sum() for label in np.unique(y)]) / total
        return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))
    mean = weights @ y / total
    if criterion == "poisson":
        return weights @ xlogy(y, y / mean) if mean > 0 else np.inf
    return weights @ (y - mean) ** 2


def split_impurity(criterion, y, weights, left):
    return sum(weighted_impurity(criterion, y[side], weights[side]) for side in (left, ~left))


def possible_splits(X):
    """Every way for one column's threshold to part the rows, with missing values on either side."""
    for values in X.T:
        for threshold in np.unique(values[~np.isnan(values)]):
            yield values <= threshold
            yield ~(values > threshold)


def exact_ridge(X, y, alpha):
    """Coefficients from Gaussian elimination in rational numbers."""
    X, y = (np.vectorize(Fraction, otypes=[object])(a.astype(float)) for a in (X, y))
    X, y, size = X - X.sum(axis=0) / len(X), y - y.sum() / len(y), X.shape[1]
    system = np.column_stack([X.T @ X + Fraction(alpha) * np.eye(size, dtype=int), X.T @ y])
    for i in range(size):
        system[i] = system[i] / system[i, i]
        for j in set(range(size)) - {i}:
            system[j] = system[j] - system[j, i] * system[i]
    return system[:, -1].astype(float)


def their_logistic(C=1.0, l1_ratio=0.0, **params):
    """scikit-learn's, run to a tight tolerance. Version 1.10 takes alpha in place of C."""
    strength = {"C": C} if sklearn.__version__.startswith("1.9") else {"alpha": 1 / C}
    solver = "saga" if l1_ratio else "newton-cg"
    return linear_model.LogisticRegression(
        l1_ratio=l1_ratio, solver=solver, tol=1e-11, max_iter=10**6, **strength, **params
    )
