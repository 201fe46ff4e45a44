"""`select` beside scikit-learn's default histogram boosting, on rows that neither saw.

    python -m benchmarks.selection FOLDER [TABLE ...] [--splits N]
    python -m benchmarks.selection --noise 40

Both sides get the same columns. Equal rows stay on one side of each outer split.
"""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from benchmarks.data import TABLES, read_frame, read_table
from gpuselect import select


def outer_splits(X, y, has_classes, n_splits):
    """The first few of five folds."""
    copies = pd.util.hash_pandas_object(X, index=False).to_numpy()
    kind = StratifiedGroupKFold if has_classes else GroupKFold
    return list(kind(5, shuffle=True, random_state=0).split(X, y, copies))[:n_splits]


def on_split(X, y, train, test):
    """The metric; then the estimate, select's score, the peer's, and select's seconds."""
    began = perf_counter()
    chosen = select(X.iloc[train], y[train], random_state=0)
    seconds, has_classes = perf_counter() - began, chosen.classes_ is not None
    kind = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
    peer = kind(random_state=0).fit(X.iloc[train], y[train])
    theirs = get_scorer(chosen.metric_)(peer, X.iloc[test], y[test])
    return chosen, (chosen.estimate_, chosen.score(X.iloc[test], y[test]), theirs, seconds)


def on_table(folder, name, n_splits):
    X, y = read_table(folder, name, one_hot=False)
    n_splits = n_splits or (5 if len(y) < 2000 else 2)
    splits = outer_splits(X, y, TABLES[name][2], n_splits)
    chosen, figures = zip(*(on_split(X, y, *split) for split in splits), strict=True)
    (estimate, ours, theirs, seconds), figures = np.mean(figures, axis=0), np.array(figures)
    gaps = figures[:, 1] - figures[:, 2]
    error = gaps.std(ddof=1) / np.sqrt(len(gaps)) if len(gaps) > 1 else np.nan
    winners = ", ".join(sorted({one.best_name_ for one in chosen}))
    print(
        f"| {name} | {chosen[0].metric_} | {estimate:.4g} | {ours:.4g} | {theirs:.4g} | "
        f"{gaps.mean():+.4f} ± {error:.4f} | {seconds:.1f} | {winners} |",
        flush=True,
    )


def on_adult_test(folder):
    train = read_frame(folder, "adult")
    test = pd.read_csv(Path(folder) / "adult_test.csv.gz", skipinitialspace=True)
    began = perf_counter()
    chosen = select(train, "income", random_state=0)
    seconds, score = perf_counter() - began, chosen.score(test, test["income"].str.rstrip("."))
    print(f"\nadult_test: ROC AUC {score:.4f}, estimated {chosen.estimate_:.4f}, {seconds:.1f} s")


def on_noise(n_tables, n_rows=100, n_columns=10):
    """The estimate should be 0.5, where the best mean of the comparison is not."""
    figures = []
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((n_rows, n_columns)), rng.integers(2, size=n_rows)
        chosen = select(X, y, random_state=seed)
        low, high = chosen.interval_
        figures.append((chosen.estimate_, chosen.comparison_.rows[0].mean, low <= 0.5 <= high))
    means, errors = np.mean(figures, axis=0), np.std(figures, axis=0, ddof=1) / np.sqrt(n_tables)
    print(f"ROC AUC on {n_tables} tables of noise, {n_rows} x {n_columns}")
    print(f"  the estimate        {means[0]:.3f} ± {errors[0]:.3f}")
    print(f"  the best mean score {means[1]:.3f} ± {errors[1]:.3f}")
    print(f"  intervals that hold 0.5: {means[2]:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", help="holds the tables of benchmarks/data.py")
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; all by default")
    parser.add_argument("--splits", type=int, help="1 to 5; by default 5, or 2 of a large table")
    parser.add_argument("--noise", type=int, default=0, help="how many tables of noise to try")
    arguments = parser.parse_args()
    if not (arguments.folder or arguments.noise):
        parser.error("give a folder, or --noise")
    if arguments.folder:
        print("| Table | Metric | Estimate | select | scikit-learn | Gap | Seconds | Winners |")
        print("| --- " * 8 + "|")
        for name in (names := arguments.tables or list(TABLES)):
            on_table(arguments.folder, name, arguments.splits)
        if "adult" in names:
            on_adult_test(arguments.folder)
    if arguments.noise:
        on_noise(arguments.noise)


if __name__ == "__main__":
    main()
