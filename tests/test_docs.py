"""The examples and the Python blocks of the manual run."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import data, linear_rows

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


def run_example(name, *arguments):
    script = "import runpy, sys; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    command = [sys.executable, "-c", script, f"examples/{name}.py", *arguments]
    environment = os.environ | {"GPUSELECT_DEVICE": "cpu"}
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=environment)


def test_the_example_tunes_a_forest_on_a_table_and_a_ridge_model(tmp_path):
    rows = [f"{'ABC'[i % 3]},{i % 3},{i % 7}" for i in range(90)]
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress("\n".join(["letter,x,y", *rows]).encode()))
    output = run_example("tune", path).stdout
    assert "RandomForestClassifier on 90 rows of 2 features" in output
    assert "accuracy 1.0000" in output
    assert output.count("device: cpu") == output.count("winner: {") == 2


def test_the_example_names_a_cell_that_is_not_a_number(tmp_path):
    (tmp_path / "table.csv").write_text("letter,x\nA,1\nB,many\n")
    result = run_example("tune", tmp_path / "table.csv")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "'many'" in result.stderr


def write_houses(path):
    rows = [
        f"{i}\t{'NA' if i % 9 == 0 else i % 4}\t{['None', 'Stone'][i % 2]}\t{1000 * (1 + i % 2)}"
        for i in range(60)
    ]
    path.write_bytes(gzip.compress("\n".join(["Order\tRooms\tVeneer\tSalePrice", *rows]).encode()))
    return path


def test_the_house_price_example_encodes_text_and_leaves_ids_out(tmp_path):
    output = run_example("house_prices", write_houses(tmp_path / "ames.tsv.gz")).stdout
    assert "60 houses, 2 columns, 3 after encoding" in output
    assert "error:  0 on average" in output
    assert "100 candidates x 5 splits from 10 fits" in output


def test_the_pipeline_benchmark_runs_the_house_price_example(tmp_path, monkeypatch):
    write_houses(data.path_of(tmp_path, "ames"))
    monkeypatch.setenv(data.FOLDER, str(tmp_path))
    work = linear_rows.cpu_rows()["pipeline-grid"][0].prepare(None)
    assert work.score(work.run()) == pytest.approx(1, abs=1e-3)


def test_a_forests_variance_follows_the_formula():
    output = run_example("forest_variance", "--sets", "30").stdout
    formula, measured = np.array(re.findall(r"formula +(\S+) +measured +(\S+)", output), float).T
    assert len(formula) == 15
    np.testing.assert_allclose(measured, formula, rtol=0.15)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_python_blocks_print_what_the_page_shows(page, capsys):
    text, scope = page.read_text(), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, scope)
    printed = capsys.readouterr().out.splitlines()
    assert printed
    assert [line for line in printed if line not in text] == []
