"""Tune a penalised model of house prices through a pipeline, on De Cock's Ames table."""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gpuselect import DeviceError, GridSearchCV, Lasso, Ridge

TARGET, IDS = "SalePrice", ["Order", "PID"]
GRID = [
    {"regressor__model": [Ridge()], "regressor__model__alpha": np.logspace(-1, 4, 50)},
    {"regressor__model": [Lasso()], "regressor__model__alpha": np.logspace(-4, -1, 50)},
]


def read_table(path):
    # "None" is a kind of masonry veneer, and not a missing value.
    frame = pd.read_csv(path, sep="\t", keep_default_na=False, na_values=["", "NA"])
    if TARGET not in frame:
        raise ValueError(f"it needs a header with a {TARGET} column, and tabs between the columns")
    frame = frame.dropna(how="all")
    prices = pd.to_numeric(frame.pop(TARGET))
    if not (prices > 0).all():
        raise ValueError(f"every row needs a {TARGET} above 0")
    return frame.drop(columns=IDS, errors="ignore"), prices


def make_model(last_step):
    """Impute, scale and one-hot encode, then fit the logarithm of the price."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    steps = Pipeline([("columns", columns), ("model", last_step)])
    return TransformedTargetRegressor(steps, func=np.log, inverse_func=np.exp)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "table", help="the Ames table, with tabs between columns. It may be gzipped."
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    args = parser.parse_args()
    search = GridSearchCV(
        make_model(Ridge()),
        GRID,
        scoring="neg_mean_absolute_error",
        cv=KFold(5, shuffle=True, random_state=0),
        device=args.device,
    )
    try:
        X, y = read_table(args.table)
        start = time.perf_counter()
        search.fit(X, y)
    except (OSError, EOFError, ValueError, DeviceError) as error:
        parser.exit(1, f"{args.table}: {error}\n")
    model = search.best_estimator_.regressor_[-1]
    print(f"{len(X):,} houses, {X.shape[1]} columns, {len(model.coef_)} after encoding")
    print(f"winner: {type(model).__name__}, alpha {model.alpha:.3g}")
    print(f"error:  {-search.best_score_:,.0f} on average, in the held-out folds")
    print(f"time:   {time.perf_counter() - start:.2f} s")
    print(f"plan:   {search.plan_}")


if __name__ == "__main__":
    main()
