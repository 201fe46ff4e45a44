"""Tune a penalised model of house prices through a pipeline, on De Cock's Ames table."""

import argparse
import time

import numpy as np
from polars import String, selectors
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gpuselect import DeviceError, GridSearchCV, Lasso, Ridge, read_table

TARGET, IDS = "SalePrice", ["Order", "PID"]
GRID = [
    {"regressor__model": [Ridge()], "regressor__model__alpha": np.logspace(-1, 4, 50)},
    {"regressor__model": [Lasso()], "regressor__model__alpha": np.logspace(-4, -1, 50)},
]


def read_houses(path):
    table = read_table(path, target=TARGET, types={TARGET: "number"}).drop(IDS, strict=False)
    prices = table.drop_in_place(TARGET).to_numpy()
    if not (prices > 0).all():
        raise ValueError(f"{path}: every row needs a {TARGET} above 0.")
    return table.cast({selectors.categorical(): String}), prices


def make_model(X, last_step):
    """Impute, scale and one-hot encode, then fit the logarithm of the price."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, X.select(selectors.numeric()).columns),
        (OneHotEncoder(handle_unknown="ignore"), X.select(selectors.string()).columns),
    )
    steps = Pipeline([("columns", columns), ("model", last_step)])
    return TransformedTargetRegressor(steps, func=np.log, inverse_func=np.exp)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="the Ames table")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    args = parser.parse_args()
    try:
        X, y = read_houses(args.table)
        search = GridSearchCV(
            make_model(X, Ridge()),
            GRID,
            scoring="neg_mean_absolute_error",
            cv=KFold(5, shuffle=True, random_state=0),
            device=args.device,
        )
        start = time.perf_counter()
        search.fit(X, y)
    except (OSError, ValueError, DeviceError) as error:
        parser.exit(1, f"{error}\n")
    model = search.best_estimator_.regressor_[-1]
    print(f"{len(X):,} houses, {X.shape[1]} columns, {len(model.coef_)} after encoding")
    print(f"winner: {type(model).__name__}, alpha {model.alpha:.3g}")
    print(f"error:  {-search.best_score_:,.0f} on average, in the held-out folds")
    print(f"time:   {time.perf_counter() - start:.2f} s")
    print(f"plan:   {search.plan_}")


if __name__ == "__main__":
    main()
