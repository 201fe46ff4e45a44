"""Cross-validated scores and times of default forests on real tables, beside scikit-learn's.

Both sides get the same shuffled splits and several seeds. "Noise" is the standard error of the
difference between their mean scores, over the seeds.
"""

import argparse
import warnings

import numpy as np
from sklearn import ensemble, model_selection

import gpuselect
from benchmarks.data import TABLES, read_table
from benchmarks.measure import time_once


def scores_and_seconds(module, validate, X, y, has_classes, n_seeds):
    forest = module.RandomForestClassifier if has_classes else module.RandomForestRegressor
    splitter = model_selection.StratifiedKFold if has_classes else model_selection.KFold
    cv = splitter(5, shuffle=True, random_state=0)
    runs = [
        time_once(lambda seed=seed: validate(forest(n_jobs=-1, random_state=seed), X, y, cv=cv))
        for seed in range(n_seeds)
    ]
    return np.array([scores.mean() for _, scores in runs]), np.median([time for time, _ in runs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds the files that benchmarks/data.py names")
    parser.add_argument("tables", nargs="*", help="all of them by default")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    print("table        gpuselect  scikit-learn  difference   noise   speed")
    for name in args.tables or TABLES:
        job = *read_table(args.folder, name), TABLES[name][2], args.seeds
        ours, our_time = scores_and_seconds(gpuselect, gpuselect.cross_val_score, *job)
        theirs, their_time = scores_and_seconds(ensemble, model_selection.cross_val_score, *job)
        noise = np.sqrt((ours.var(ddof=1) + theirs.var(ddof=1)) / args.seeds)
        print(
            f"{name:<12}{ours.mean():10.4f}{theirs.mean():14.4f}"
            f"{ours.mean() - theirs.mean():+12.4f}{noise:8.4f}{their_time / our_time:7.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
