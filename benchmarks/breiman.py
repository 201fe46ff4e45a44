"""Repeat part of Table 2 of Breiman's "Random Forests" (2001), with scikit-learn beside it.

Each repeat holds out a random tenth. A forest has 100 trees and tries 1 or int(log2 M + 1) features
at a split, whichever has the lower out-of-bag error. AdaBoost has 50 trees, with leaves of at least
two rows: a tree that makes no error would end it at once.
"""

import argparse
import warnings
from functools import partial
from math import log2

import numpy as np
from sklearn import ensemble, tree
from sklearn.model_selection import ShuffleSplit

import gpuselect
from benchmarks.data import read_table
from benchmarks.measure import time_once

# Test error in percent, of AdaBoost and of the forest. From transcriptions of the paper.
PUBLISHED = {
    "glass": (22.0, 20.6),
    "pima": (26.6, 24.2),
    "sonar": (15.6, 15.9),
    "ionosphere": (6.4, 7.1),
    "vowel": (4.1, 3.4),
    "vehicle": (23.2, 25.8),
}


def adaboost(module, X, y, seed):
    weak = (gpuselect if module is gpuselect else tree).DecisionTreeClassifier(min_samples_leaf=2)
    return module.AdaBoostClassifier(weak, n_estimators=50, random_state=seed).fit(X, y)


def forest(module, X, y, seed):
    make = partial(module.RandomForestClassifier, oob_score=True, random_state=seed)
    forests = [make(max_features=size).fit(X, y) for size in (1, int(log2(X.shape[1]) + 1))]
    return max(forests, key=lambda fitted: fitted.oob_score_)


def errors(fit, X, y, n_repeats):
    splits = enumerate(ShuffleSplit(n_repeats, test_size=0.1, random_state=0).split(X))
    return [100 - 100 * fit(X[a], y[a], seed).score(X[b], y[b]) for seed, (a, b) in splits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds the files that benchmarks/data.py names")
    parser.add_argument("--repeats", type=int, default=100)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    print("table       learner   published   gpuselect (s.e.)   scikit-learn (s.e.)   speed")
    for name, figures in PUBLISHED.items():
        X, y = read_table(args.folder, name)
        for fit, published in zip((adaboost, forest), figures, strict=True):
            line, times = f"{name:<12}{fit.__name__:<10}{published:9.1f}", []
            for module in (gpuselect, ensemble):
                seconds, found = time_once(
                    partial(errors, partial(fit, module), X, y, args.repeats)
                )
                line += f"{np.mean(found):13.1f} ({np.std(found, ddof=1) / len(found) ** 0.5:.1f}) "
                times.append(seconds)
            print(f"{line}{times[1] / times[0]:8.1f}x", flush=True)


if __name__ == "__main__":
    main()
