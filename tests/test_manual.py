"""The manual keeps up with the package."""

import json
import re
import tomllib
from pathlib import Path

import pytest

import gpuselect

ROOT = Path(__file__).parents[1]


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^   (\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(gpuselect.__all__)


def test_every_public_name_has_a_docstring_of_its_own():
    assert [name for name in gpuselect.__all__ if not getattr(gpuselect, name).__doc__] == []


def test_the_table_of_layers_is_the_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    section = (ROOT / "docs/architecture.md").read_text().split("\n## ")[1]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    rows = [" | ".join(re.findall(r"`(\w+)(?:/|\.py)`", cell)) for cell in cells]
    assert rows == contracts["contracts"][0]["layers"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_kept_without_outputs(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_text())["cells"])
