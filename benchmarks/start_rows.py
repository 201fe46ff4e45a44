"""A small forest search in a new process, from its start to its end."""

import os
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.measure import Side, Work

_SCRIPT = """
from sklearn.datasets import load_breast_cancer
{imports}
grid = {{"n_estimators": [25, 50, 100], "max_depth": [4, None]}}
search = GridSearchCV(RandomForestClassifier(random_state=0), grid)
print(search.fit(*load_breast_cancer(return_X_y=True)).best_score_)
"""
_OURS = "from gpuselect import GridSearchCV, RandomForestClassifier"
_THEIRS = """
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
"""


def _script(imports, is_cold, _place):
    def run():
        with TemporaryDirectory() if is_cold else nullcontext() as folder:
            cache = {"NUMBA_CACHE_DIR": folder} if is_cold else {}
            command = [sys.executable, "-c", _SCRIPT.format(imports=imports)]
            return subprocess.check_output(command, env=os.environ | cache)

    return Work(run, float)


def cpu_rows():
    theirs = partial(Side, "scikit-learn", partial(_script, _THEIRS, False))
    return {
        "start-cold": [Side("gpuselect", partial(_script, _OURS, True)), theirs(target=1 / 8)],
        "start-warm": [Side("gpuselect", partial(_script, _OURS, False)), theirs(target=1 / 1.5)],
    }


def gpu_rows():
    return {}
