"""The `gpuselect` command, from a table to predictions."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuselect
from gpuselect.cli import commands
from gpuselect.cli.main import main
from gpuselect.cli.predictions import write_predictions
from gpuselect.cli.terminal import in_own_words
from gpuselect.selection.columns import Column
from gpuselect.selection.findings import about_columns

LABELS = ["=cheap()", "dear, très"]
SIZES = np.random.default_rng(0).uniform(0, 1, 60).round(2) + np.arange(60) % 2 * 5
ROWS = [
    f"{i};{size:.2f};0{i % 3};2024-{12 - i // 5:02}-{1 + i % 5:02};{LABELS[i % 2]}"
    for i, size in enumerate(SIZES)
]
TABLE = "\n".join(["id;size;zone;day;kind", *ROWS]).replace(".", ",")
FIT = "fit table.csv --target kind --out model --cv 2"
IN_PYTHON = {"cwd": Path(__file__).parents[1], "text": True}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    (folder / "table.csv").write_text(TABLE, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(f"{FIT} --report report.html".split()) == 0
    return folder


@pytest.fixture
def run(fitted, tmp_path, monkeypatch, capsys):
    """Run a command beside copies of the table and its model."""
    for name in "table.csv", "model":
        (tmp_path / name).write_bytes((fitted / name).read_bytes())
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        capsys.readouterr()
        try:
            assert main(command.split()) == status
        except SystemExit as stop:
            if stop.code != status:
                raise
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


def test_predictions_have_a_header_and_a_line_for_each_row(run):
    assert run("predict model table.csv").splitlines() == [
        "kind",
        *["'=cheap()", '"dear, très"'] * 30,
    ]
    Path("new.csv").write_text("day,zone,size\n2024-01-01,1,5.5\n,,0.5\n")
    rows = json.loads(run("predict model new.csv --json --proba"))
    assert [row["kind"] for row in rows] == LABELS[::-1]
    assert [row["P(dear, très)"] > 0.5 for row in rows] == [True, False]
    Path("new.csv").write_text("day,zone,size\n")
    assert run("predict model new.csv") == "kind\n"


def test_only_text_that_a_spreadsheet_would_run_is_changed(capsys):
    write_predictions({"@y": np.array(["-", "+1", "-ve", "<=50K", "a\nb"])}, as_json=False)
    assert capsys.readouterr().out.splitlines() == ["'@y", "-", "+1", "'-ve", "<=50K", "a b"]


def test_the_same_table_gives_the_same_model(run):
    before = json.loads(run("info model --json")), run("predict model table.csv --proba")
    account = json.loads(run(f"{FIT} --json"))
    assert account == before[0]["model"] | {"model": "model", "report": None}
    assert run("predict model table.csv --proba") == before[1]
    assert [column["kind"] for column in account["columns"]] == ["id", "number", "category", "date"]


def test_the_report_and_info_describe_the_model(run, fitted):
    assert "zone" in (fitted / "report.html").read_text(encoding="utf-8")
    assert "It predicts 'kind' from 'size' (number), 'zone' (category)" in run("info model")
    assert json.loads(run("info --json"))["machine"]["numpy"] == np.__version__


def test_advice_names_the_commands_options():
    (finding,) = about_columns([Column("day", "date")], is_random=True)
    assert in_own_words(finding.message).endswith("with --by-time COLUMN.")


def test_options_reach_select(run, monkeypatch):
    calls = []
    model = gpuselect.load("model")
    monkeypatch.setattr(commands, "select", lambda *a, **k: calls.append((*a, k)) or model)
    run(f"{FIT} --by-time day --drop day id --groups zone --type size=category --seed 3 --budget 9")
    ((table, target, options),) = calls
    assert (table.columns, target) == (["size", "zone", "day", "kind"], "kind")
    assert table["day"].is_sorted()
    assert options["types"] == {"size": "category", "day": "ignore"}
    assert (options["groups"], options["random_state"], options["time_budget"]) == ("zone", 3, 9)
    assert repr(options["cv"]).startswith("TimeSeriesSplit(gap=0, max_train_size=None, n_splits=2")


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("", 2, "required: COMMAND"),
        ("fit table.csv --out model", 2, "required: --target"),
        (f"{FIT} --type size=big", 2, "'size=big' is not COLUMN="),
        (f"{FIT} --target knd", 1, "no column 'knd'. The nearest names: 'kind'"),
        (f"{FIT} --drop sise", 1, "The nearest names: 'size'"),
        (f"{FIT} --drop kind", 1, "the target 'kind' cannot be left out"),
        (f"{FIT} --scoring auc", 1, "roc_auc"),
        (f"{FIT} --budget 0", 1, "--budget must be"),
        (f"{FIT} --device cuda:99", 1, "GPU"),
        (f"{FIT} --by-time kind", 1, "needs a date or a number"),
        (f"{FIT} --task regression", 1, "needs a target of numbers"),
        (f"{FIT} --out ./table.csv", 1, "is the table that is read"),
        (f"{FIT} --report table.csv", 1, "is the table that is read"),
        (f"{FIT} --report model", 1, "the same file"),
        (f"{FIT} --report nowhere/page.html", 1, "nowhere/page.html: Its folder does not exist"),
        ("fit none.csv --target kind --out model", 1, "none.csv: No such file"),
        ("predict table.csv model", 1, "table.csv is not a model"),
        ("info table.csv", 1, "table.csv is not a model"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(command, status, cause, run, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = run(command, status).splitlines()
    assert line.startswith("gpuselect: error: ")
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_gets_one_line_and_leaves_the_old_model(run, fitted, monkeypatch):
    monkeypatch.setattr(commands, "select", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    assert run(FIT, 130) == "gpuselect: error: Interrupted.\n"
    assert Path("model").read_bytes() == (fitted / "model").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="a closed pipe is another error elsewhere")
def test_a_closed_pipe_ends_it_quietly(fitted):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "gpuselect", "predict", fitted / "model", "-"]
    pipes = {"input": TABLE, "stdout": writing, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    result = subprocess.run(command, **pipes, **IN_PYTHON)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_help_imports_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "gpuselect", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, check=True, **IN_PYTHON)
    assert "--target COLUMN" in result.stdout
    assert "argparse" in result.stderr
    assert "numpy" not in result.stderr
