"""The example and the Python blocks of the manual run."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


def run_example(*arguments):
    script = "import runpy, sys; sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    command = [sys.executable, "-c", script, "examples/tune.py", *arguments, "--device", "cpu"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_example_tunes_a_forest_on_a_table_and_a_ridge_model(tmp_path):
    rows = [f"{'ABC'[i % 3]},{i % 3},{i % 7}" for i in range(90)]
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress("\n".join(["letter,x,y", *rows]).encode()))
    output = run_example(path).stdout
    assert "RandomForestClassifier on 90 rows of 2 features" in output
    assert "accuracy 1.0000" in output
    assert output.count("device: cpu") == output.count("winner: {") == 2


def test_the_example_names_a_cell_that_is_not_a_number(tmp_path):
    (tmp_path / "table.csv").write_text("letter,x\nA,1\nB,many\n")
    result = run_example(tmp_path / "table.csv")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "'many'" in result.stderr


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_python_blocks_print_what_the_page_shows(page, capsys):
    text, scope = page.read_text(), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, scope)
    printed = capsys.readouterr().out.splitlines()
    assert printed
    assert [line for line in printed if line not in text] == []
