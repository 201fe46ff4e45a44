"""Generated data, and readers for the public tables that a benchmark is pointed at."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfTransformer

FOLDER = "GPUSELECT_TABLES"
"""The environment variable that passes the folder of tables to each side's process."""


def two_classes(n_rows, n_test=0):
    """T(n): 28 float32 features, 14 informative, 8 clusters a class and 10% label noise."""
    X, y = make_classification(
        n_rows + n_test, 28, n_informative=14, n_clusters_per_class=8, flip_y=0.1, random_state=0
    )
    X = X.astype(np.float32)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def real_targets(n_rows, n_test):
    """T(n) with a continuous target, so that full trees have a leaf for each row."""
    X, y, _, _ = two_classes(n_rows + n_test)
    y = y + 0.05 * X[:, 0] * X[:, 1] + np.random.default_rng(0).normal(0, 0.3, len(y))
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def linear(n_rows, n_features):
    """L(n, d): correlated Gaussian columns, a fifth of them in the true model, with noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features))
    X[:, 1:] += 0.5 * X[:, :-1]
    coef = rng.standard_normal(n_features) * (np.arange(n_features) % 5 == 0)
    return X, X @ coef + 3 * rng.standard_normal(n_rows)


def linear_classes(n_rows, n_features, n_classes=2):
    """L(n, d), with the sign of its target or the largest of several as the class."""
    X, y = linear(n_rows, n_features)
    if n_classes == 2:
        return X, (y > 0).astype(int)
    rng = np.random.default_rng(1)
    coef = rng.standard_normal((n_features, n_classes)) * (
        rng.random((n_features, n_classes)) < 0.2
    )
    return X, (X @ coef + 3 * rng.standard_normal((n_rows, n_classes))).argmax(axis=1)


def wide(n_rows=200, n_features=20_000):
    """Columns that share ten factors, and a target that follows twenty of the columns."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features))
    X += 0.3 * rng.standard_normal((n_rows, 10)) @ rng.standard_normal((10, n_features))
    return X, X[:, :20] @ rng.standard_normal(20) + rng.standard_normal(n_rows)


def text(n_rows=100_000, n_words=50_000):
    """TF-IDF of documents of 60 words with Zipf's frequencies. A tenth of the words matter."""
    rng = np.random.default_rng(0)
    chances = 1 / (np.arange(n_words) + 10)
    words = rng.choice(n_words, 60 * n_rows, p=chances / chances.sum()).astype(np.int32)
    starts = np.arange(0, len(words) + 1, 60, dtype=np.int32)
    counts = sparse.csr_matrix((np.ones(len(words)), words, starts), (n_rows, n_words))
    counts.sum_duplicates()
    X = TfidfTransformer().fit_transform(counts)
    y = X @ (10 * rng.standard_normal(n_words) * (rng.random(n_words) < 0.1))
    return X, y - np.median(y) + rng.standard_normal(n_rows)


# File, target, whether it holds classes, and columns to leave out.
TABLES = {
    "adult": ("adult_train.csv.gz", "income", True, []),
    "ames": ("ames.tsv.gz", "SalePrice", False, ["Order", "PID"]),
    "california": ("california_housing.csv.gz", "medianHouseValue", False, []),
    "glass": ("glass.csv", "Type", True, []),
    "ionosphere": ("ionosphere.csv", "class", True, []),
    "letter": ("letter.csv.gz", "lettr", True, []),
    "longley": ("longley.csv", "y", False, []),
    "magic04": ("magic04.csv.gz", "class", True, []),
    "penguins": ("penguins.csv", "species", True, []),
    "pima": ("pima.csv", "diabetes", True, []),
    "prostate": ("prostate.csv", "lpsa", False, ["id", "train"]),
    "sonar": ("sonar.csv", "class", True, []),
    "spambase": ("spambase.csv.gz", "spam", True, []),
    "titanic": (
        "titanic3.csv",
        "survived",
        True,
        ["boat", "body", "name", "ticket", "cabin", "home.dest"],
    ),
    "vehicle": ("vehicle.csv", "Class", True, []),
    "vowel": ("vowel.csv", "y", True, ["row.names", "is_train"]),
    "watermelon": ("watermelon3.csv", "好瓜", True, ["编号"]),
    "wine": ("winequality-white.csv", "quality", False, []),
}


def path_of(folder, name):
    return Path(folder) / TABLES[name][0]


def read_frame(folder, name):
    """The whole table, with its target and the columns that `read_table` leaves out."""
    separator = {"ames": "\t", "wine": ";"}.get(name, ",")
    return pd.read_csv(path_of(folder, name), sep=separator, skipinitialspace=True)


def read_table(folder, name, one_hot=True):
    """Features with missing values kept, and the target. Text is one-hot, or else categorical."""
    _, target, _, dropped = TABLES[name]
    frame = read_frame(folder, name).drop(columns=dropped).dropna(subset=target)
    y = frame.pop(target).to_numpy()
    if not one_hot:
        text = frame.select_dtypes(exclude="number")
        return frame.astype(dict.fromkeys(text, "category")), y
    return pd.get_dummies(frame).to_numpy(np.float64), y
