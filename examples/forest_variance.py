"""A forest's variance follows Var(tree) / T + (1 - 1/T) Cov(tree, tree).

More trees remove the first term. Only trees that are less alike lower the second, which is what a
smaller max_features gives. Variances are over training sets and seeds, at fixed test rows. Var and
Cov come from single trees, and the forests that they predict are fitted apart from those.
"""

import argparse

import numpy as np
from sklearn.datasets import make_friedman1

from gpuselect import RandomForestRegressor

SIZES = [1, 2, 5, 20, 100]
X_TEST = make_friedman1(200, random_state=2**31)[0]


def training_sets(n_sets):
    return (make_friedman1(200, noise=1, random_state=seed) for seed in range(n_sets))


def tree_moments(max_features, n_sets):
    """The variance of a tree, and the covariance of two that saw the same training set."""
    predictions = []
    for seed, (X, y) in enumerate(training_sets(n_sets)):
        forest = RandomForestRegressor(10, max_features=max_features, random_state=n_sets + seed)
        predictions.append([tree.predict(X_TEST) for tree in forest.fit(X, y).estimators_])
    centred = predictions - np.mean(predictions, axis=0)
    products = np.einsum("sir,sjr->ij", centred, centred) / ((n_sets - 1) * len(X_TEST))
    return products.diagonal().mean(), products[~np.eye(10, dtype=bool)].mean()


def forest_variance(n_trees, max_features, n_sets):
    predictions = [
        RandomForestRegressor(n_trees, max_features=max_features, random_state=seed)
        .fit(X, y)
        .predict(X_TEST)
        for seed, (X, y) in enumerate(training_sets(n_sets))
    ]
    return np.var(predictions, axis=0, ddof=1).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=60, help="how many training sets to draw")
    n_sets = parser.parse_args().sets
    if n_sets < 2:
        parser.error("a variance needs at least 2 sets")
    for max_features in (1, 3, 10):
        variance, covariance = tree_moments(max_features, n_sets)
        print(f"max_features={max_features}: Var(tree) {variance:.2f}, Cov {covariance:.2f}")
        for size in SIZES:
            formula = variance / size + (1 - 1 / size) * covariance
            measured = forest_variance(size, max_features, n_sets)
            print(f"  T={size:<4} formula {formula:6.2f}   measured {measured:6.2f}")


if __name__ == "__main__":
    main()
