"""Tune a random forest and a ridge regression, and print each winner, time and device."""

import argparse
import time

import numpy as np
from sklearn.datasets import make_classification, make_regression

from gpuselect import DeviceError, GridSearchCV, RandomForestClassifier, Ridge, read_table

FOREST_GRID = {
    "n_estimators": [25, 50, 100],
    "max_depth": [8, 12, 16, None],
    "max_features": ["sqrt", 0.4],
}
RIDGE_GRID = {"alpha": np.logspace(-3, 5, 100).round(5).tolist()}


def read_classes(path):
    table = read_table(path)
    if table.width < 2:
        raise ValueError(f"{path}: it needs a class column and a feature column.")
    return table[:, 1:], table[:, 0].to_numpy()


def tune(search, X, y, score_name):
    start = time.perf_counter()
    search.fit(X, y)
    seconds = time.perf_counter() - start
    print(f"{type(search.estimator).__name__} on {X.shape[0]:,} rows of {X.shape[1]} features")
    print(f"winner: {search.best_params_}, {score_name} {search.best_score_:.4f}")
    print(f"time:   {seconds:.2f} s")
    print(f"device: {search.plan_.device}")
    print(f"plan:   {search.plan_}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "table",
        nargs="?",
        help="a table for the forest, such as UCI's letter data, with a header and the class in "
        "the first column. The default is generated data.",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    args = parser.parse_args()
    forest = GridSearchCV(RandomForestClassifier(random_state=0), FOREST_GRID, device=args.device)
    ridge = GridSearchCV(Ridge(), RIDGE_GRID, cv=10, device=args.device)
    try:
        if args.table:
            X, y = read_classes(args.table)
        else:
            X, y = make_classification(10_000, 20, n_informative=10, flip_y=0.1, random_state=0)
        print("Compiling the tree kernels, which takes a few seconds once on each machine.\n")
        GridSearchCV(
            forest.estimator, {"n_estimators": [1], "max_depth": [1, 2]}, device=args.device
        ).fit(X, y)
        tune(forest, X, y, "accuracy")
        tune(ridge, *make_regression(50_000, 200, noise=200, random_state=0), "R2")
    except (OSError, ValueError, DeviceError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
