"""`fit`, `predict` and `info`."""

# So that a prediction does not wait for what only a fit needs.
__lazy_modules__ = ["gpuselect.report.page", "gpuselect.selection.procedure"]

import json
import os
import sys
from argparse import Namespace
from dataclasses import asdict, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import TimeSeriesSplit

from gpuselect.backend.files import check_writable
from gpuselect.cli.predictions import write_predictions
from gpuselect.cli.terminal import in_own_words, tell
from gpuselect.config import describe_machine, show_config
from gpuselect.report.page import write_report
from gpuselect.saving.archive import load, save
from gpuselect.selection.cells import read_cells
from gpuselect.selection.parsing import readings
from gpuselect.selection.procedure import select
from gpuselect.selection.result import Selection
from gpuselect.tables.reading import read_new_rows, read_table
from gpuselect.tables.source import Source

_TIME_SPLITS = 5


def fit(options: Namespace) -> None:
    _check_outputs(options)
    _check_scoring(options.scoring)
    types = dict(options.type) | dict.fromkeys(options.drop, "ignore")
    table = read_table(
        **asdict(_source(options)), target=options.target, types=_types_to_read(options, types)
    )
    has_labels, cv = types.pop(options.target, "number") != "number", options.cv
    if options.by_time is not None:
        table, cv = table[_time_order(table[options.by_time])], TimeSeriesSplit(cv or _TIME_SPLITS)
    selection = select(
        table,
        options.target,
        scoring=options.scoring,
        task="classification" if has_labels and options.task == "auto" else options.task,
        types={name: kind for name, kind in types.items() if name in table.columns},
        cv=cv,
        groups=options.groups,
        time_budget=options.budget,
        random_state=options.seed,
        n_jobs=options.jobs,
        device=options.device,
    )
    selection.findings_ = tuple(
        replace(finding, message=in_own_words(finding.message)) for finding in selection.findings_
    )
    save(selection, options.out)
    if options.report:
        write_report(selection, options.report)
    if options.json:
        _print_json(selection.to_dict() | {"model": options.out, "report": options.report})
    else:
        print(
            f"{selection!r}\n\nSaved {' and '.join(filter(None, [options.out, options.report]))}."
        )


def predict(options: Namespace) -> None:
    model = load(options.model)
    if not isinstance(model, Selection):
        raise ValueError(
            f"{options.model} holds a {type(model).__name__}. predict needs a model from "
            "gpuselect fit or select, which knows its columns' types. Use gpuselect.load in Python."
        )
    if options.proba and not (model.classes_ is not None and hasattr(model, "predict_proba")):
        raise ValueError(f"{options.model} gives no probabilities: its task is {model.task_}.")
    table, notes = read_new_rows(_source(options), model.columns_)
    for note in notes:
        tell("warning", note)
    columns = {model.target_ or "prediction": model.predict(table)}
    if options.proba and model.classes_ is not None:
        labels = model.classes_.tolist()
        names = (f"P({json.dumps(one) if isinstance(one, bool) else one})" for one in labels)
        columns |= zip(names, model.predict_proba(table).T, strict=True)
    write_predictions(columns, options.json)


def info(options: Namespace) -> None:
    model = None if options.model is None else load(options.model)
    if options.json:
        summary = model.to_dict() if isinstance(model, Selection) else {"repr": repr(model)}
        _print_json({"machine": describe_machine(), "model": options.model and summary})
        return
    show_config()
    if options.model is not None:
        print(f"\n{model!r}")
    if isinstance(model, Selection):
        used = (f"{column.name!r} ({column.kind})" for column in model.columns_ if column.is_used)
        print(f"\nIt predicts {model.target_ or 'the target'!r} from {', '.join(used)}.")


def _source(options: Namespace) -> Source:
    decimal = {"point": ".", "comma": ","}.get(options.decimal)
    return Source(
        options.file, options.separator, decimal, options.dates, options.encoding, options.sheet
    )


def _types_to_read(options: Namespace, types: dict[str, str]) -> dict[str, str]:
    """A column that says how to split is read even if it is dropped."""
    needed = {options.by_time: "auto", options.groups: "category"}
    return types | {
        name: kind
        for name, kind in needed.items()
        if name is not None and types.get(name, "ignore") == "ignore"
    }


def _check_outputs(options: Namespace) -> None:
    """Before the long work, and so that no output replaces the table."""
    table = os.fstat(sys.stdin.fileno()) if options.file == "-" else os.stat(options.file)
    for path in options.out, *[options.report] * (options.report is not None):
        check_writable(path)
        if os.path.exists(path) and os.path.samestat(os.stat(path), table):
            raise ValueError(f"{path} is the table that is read. Give the output another name.")
    if options.report and Path(options.report).resolve() == Path(options.out).resolve():
        raise ValueError("--out and --report name the same file.")


def _check_scoring(name: str | None) -> None:
    if name is not None and name not in (names := get_scorer_names()):
        nearest = get_close_matches(name, names, cutoff=0.4) or ["accuracy", "roc_auc", "r2"]
        raise ValueError(f"There is no scorer {name!r}. The nearest names: {', '.join(nearest)}.")


def _time_order(column: Any) -> Any:
    cells = read_cells(column)
    cells = next(readings(cells), [cells])[0] if cells.labels else cells
    if cells.labels or np.isnan(cells.values).any():
        raise ValueError(f"--by-time needs a date or a number in every row of {column.name!r}.")
    return np.argsort(cells.values, kind="stable")


def _print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2, ensure_ascii=False))
