"""From a table to a model and back, beside the scikit-learn script that a user would write.

That script tunes three of the five families, and its estimate is not nested. Scores are ROC AUC.
"""

import subprocess
import sys
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import roc_auc_score

import gpuselect
from benchmarks import data, plain_script
from benchmarks.measure import Side, Work

_N_ROWS = 5000


def _tables():
    X, y, X_test, y_test = data.two_classes(_N_ROWS, _N_ROWS)
    return (pd.DataFrame(X).add_prefix("x").assign(y=y) for X, y in [(X, y), (X_test, y_test)])


def _in_python(choose, _place):
    train, test = _tables()
    y = test.pop("y")
    return Work(
        partial(choose, train, "y"), lambda model: roc_auc_score(y, model.predict_proba(test)[:, 1])
    )


def _in_a_shell(module, step, _place):
    folder, tables = TemporaryDirectory(), dict(zip(["train", "test"], _tables(), strict=True))
    for name, table in tables.items():
        table.to_csv(Path(folder.name, name), index=False)

    def run(step):
        train, test, model = (Path(folder.name, name) for name in ("train", "test", "model"))
        fit, predict = [train, "--target", "y", "--out", model], [model, test, "--proba"]
        arguments = fit if step == "fit" else predict
        return subprocess.check_output([sys.executable, "-m", module, step, *arguments])

    def score(_):
        return roc_auc_score(tables["test"].y, pd.read_csv(BytesIO(run("predict"))).iloc[:, -1])

    if step == "predict":
        run("fit")
    return Work(partial(run, step), score)


def cpu_rows():
    select = partial(gpuselect.select, random_state=0, device="cpu")
    jobs = {"select": (partial(_in_python, select), partial(_in_python, plain_script.choose))}
    for step in "fit", "predict":
        modules = "gpuselect", plain_script.__name__
        jobs[f"command-{step}"] = [partial(_in_a_shell, module, step) for module in modules]
    return {
        row: [Side("gpuselect", ours), Side("scikit-learn", theirs, target=1)]
        for row, (ours, theirs) in jobs.items()
    }


def gpu_rows():
    return {}
