"""Cross-validated scores and times of default learners on real tables, beside the peers'.

All sides get the same five shuffled folds for each seed, and the seed changes the folds too.
"Noise" is the standard error of the mean difference from the peer, over the seeds.
"""

import argparse
import warnings
from importlib import import_module

import numpy as np
from sklearn import ensemble, model_selection
from sklearn.impute import SimpleImputer

import gpuselect
from benchmarks.data import TABLES, read_table
from benchmarks.measure import time_once

LEARNERS = ["RandomForest", "ExtraTrees", "Bagging", "AdaBoost", "HistGradientBoosting"]


def makers(learner, kind):
    """For each side, a function from a seed to a model."""

    def maker(model, **params):
        return lambda seed: model(random_state=seed, **params)

    cores = {} if "Boost" in learner else {"n_jobs": -1}
    sides = {
        "gpuselect": maker(getattr(gpuselect, learner + kind)),
        "scikit-learn": maker(getattr(ensemble, learner + kind), **cores),
    }
    if learner == "HistGradientBoosting":
        sides["LightGBM"] = maker(getattr(import_module("lightgbm"), f"LGBM{kind}"), verbose=-1)
    return sides


def scores_and_seconds(make, X, y, splitter, n_seeds):
    module = gpuselect if type(make(0)).__module__.startswith("gpuselect") else model_selection

    def validate(seed):
        cv = splitter(5, shuffle=True, random_state=seed)
        return module.cross_val_score(make(seed), X, y, cv=cv, error_score="raise").mean()

    seconds, scores = zip(
        *(time_once(lambda seed=seed: validate(seed)) for seed in range(n_seeds)), strict=True
    )
    return np.array(scores), np.median(seconds)


def print_table(folder, name, learner, n_seeds):
    X, y = read_table(folder, name, one_hot=learner != "HistGradientBoosting")
    if learner == "HistGradientBoosting":
        X.columns = [f"x{i}" for i in range(X.shape[1])]  # LightGBM refuses some punctuation
    if learner == "AdaBoost":
        X = SimpleImputer().fit_transform(X)  # scikit-learn's takes no missing values
    has_classes = TABLES[name][2]
    splitter = model_selection.StratifiedKFold if has_classes else model_selection.KFold
    sides = makers(learner, "Classifier" if has_classes else "Regressor")
    ours, our_time = scores_and_seconds(sides.pop("gpuselect"), X, y, splitter, n_seeds)
    line = f"{name:<12}{ours.mean():.4f}"
    for peer, make in sides.items():
        theirs, their_time = scores_and_seconds(make, X, y, splitter, n_seeds)
        gap, noise = (ours - theirs).mean(), (ours - theirs).std(ddof=1) / np.sqrt(n_seeds)
        line += f"   {peer} {gap:+.4f} (noise {noise:.4f}) {their_time / our_time:5.1f}x"
    print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds the files that benchmarks/data.py names")
    parser.add_argument("tables", nargs="*", help="all of them by default")
    parser.add_argument("--learner", choices=LEARNERS, default=LEARNERS[0])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    print(
        "table       score    gpuselect's score less each peer's, and how many times faster it is"
    )
    for name in args.tables or TABLES:
        print_table(args.folder, name, args.learner, args.seeds)


if __name__ == "__main__":
    main()
