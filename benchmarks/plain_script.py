"""The peer of `select` and the command line: pandas, scikit-learn's search and a pickle."""

import sys

import joblib
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

_PENALTY = "alpha" if "alpha" in LogisticRegression().get_params() else "C"
_GRID = [
    {"model": [LogisticRegression()], f"model__{_PENALTY}": [0.01, 0.1, 1, 10]},
    {"model": [RandomForestClassifier()], "model__min_samples_split": [2, 5, 15, 40]},
    {
        "model": [HistGradientBoostingClassifier()],
        "model__max_leaf_nodes": [6, 31],
        "model__max_iter": [50, 100, 200],
    },
]


def choose(table, target):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
    search = GridSearchCV(pipeline, _GRID, scoring="roc_auc", n_jobs=-1)
    return search.fit(table.drop(columns=target), table[target])


if __name__ == "__main__":
    match sys.argv[1:]:
        case "fit", path, "--target", target, "--out", out:
            joblib.dump(choose(pd.read_csv(path), target), out)
        case "predict", saved, path, "--proba":
            model = joblib.load(saved)
            chances = model.predict_proba(pd.read_csv(path)[model.feature_names_in_])
            pd.DataFrame(chances).to_csv(sys.stdout, index=False)
