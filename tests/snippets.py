"""The manual's shell commands, and its Python fragments, each in the setting that it assumes.

They start clusters and processes, so they run only by name: `pytest tests/snippets.py`.
"""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline

import gpuselect
from tests.test_spreading import gpus  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
A_SEARCH = """
from sklearn.datasets import load_iris
from gpuselect import GridSearchCV, RandomForestClassifier
X, y = load_iris(return_X_y=True)
forest, grid = RandomForestClassifier(1, max_depth=2), {"max_features": [1, 2]}
search = GridSearchCV(forest, grid)
"""


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(pattern):
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    return sorted(set(re.findall(pattern, text)))


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1"}
    result = subprocess.run(
        ["bash", "-ec", command], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


ON_GPUS, *ON_CLUSTERS = blocks("docs/clusters.md", "py")
(WITH_TRUST,) = blocks("docs/saving.md", "py")


def test_no_fragment_is_left_out():
    fragments = {block for page in PAGES for block in blocks(page, "py")}
    assert fragments == {ON_GPUS, *ON_CLUSTERS, WITH_TRUST}


def test_a_search_on_several_gpus(gpus):  # noqa: F811
    exec(A_SEARCH + ON_GPUS, scope := {})
    assert scope["search"].plan_.device == "cuda:0, cuda:1"


@pytest.mark.parametrize("fragment", ON_CLUSTERS, ids=["dask", "spark"])
def test_a_search_on_a_cluster_prints_what_the_page_says(fragment, tmp_path):
    (tmp_path / "search.py").write_text(A_SEARCH + fragment)
    assert run("python search.py", tmp_path).splitlines()[-1] == fragment.split("# ")[-1].strip()


class MyEncoder(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return 2 * X


def my_metric(y, predicted):
    return -np.abs(y - predicted).max()


def test_saving_with_trust(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, pipeline = np.arange(20.0)[:, None], make_pipeline(MyEncoder(), gpuselect.Ridge())
    model = gpuselect.GridSearchCV(pipeline, {}, scoring=make_scorer(my_metric)).fit(X, X[:, 0])
    scope = globals() | {"model": model, "save": gpuselect.save, "load": gpuselect.load}
    exec(WITH_TRUST, scope)
    assert scope["model"] is not model
    assert scope["model"].score(X, X[:, 0]) == model.score(X, X[:, 0])


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_the_command_line_prices_houses(page, tmp_path):
    area = np.random.default_rng(0).uniform(50, 200, 60).round()
    houses = pd.DataFrame({"area": area, "price": 1000 * area + 9000 * np.sin(area)})
    houses.to_csv(tmp_path / "houses.csv", index=False)
    houses[["area"]].to_csv(tmp_path / "new_houses.csv", index=False)
    houses[["area"]].to_excel(tmp_path / "new_houses.xlsx", index=False)
    (block,) = (block for block in blocks(page, "sh") if block.startswith("gpuselect"))
    output = run(block, tmp_path) + "".join(map(Path.read_text, tmp_path.glob("prices.csv")))
    prices = output.split("\nprice\n")[1].splitlines()
    np.testing.assert_allclose(np.array(prices, float), houses.price, rtol=0.3)


def test_the_extras_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    named = set(",".join(commands(r'"\.\[(.*?)\]"')).split(","))
    assert named <= project["optional-dependencies"].keys()


@pytest.mark.parametrize("command", commands(r"python -m benchmarks(?!\.gpu).*"))
def test_a_benchmark_takes_the_options_that_the_manual_gives_it(command):
    """The benchmarks themselves take an hour."""
    usage = run(" ".join([*command.split()[:3], "--help"]), ROOT)
    assert [option for option in re.findall(r"--[\w-]+", command) if option not in usage] == []
