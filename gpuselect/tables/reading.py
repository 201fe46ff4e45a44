"""`read_table`. Its libraries are slow to import, so that waits until it is called."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gpuselect.backend import parameters as p
from gpuselect.backend.files import FilePath
from gpuselect.selection.columns import USED_KINDS, Column
from gpuselect.selection.parsing import ISO
from gpuselect.tables.source import Source

if TYPE_CHECKING:
    import polars as pl

_DOMAINS = {
    "separator": p.NONE | p.Domain(lambda v: isinstance(v, str) and len(v) == 1, "one character"),
    "decimal": p.NONE | p.options(".", ","),
    "dates": p.NONE | p.options("day-first", "month-first"),
}


def read_table(
    path: FilePath,
    *,
    target: str | None = None,
    types: Mapping[str, str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> "pl.DataFrame":
    """Read a CSV, TSV, gzipped, Parquet or xlsx file into a Polars frame, as `gpuselect fit` does.

    Parameters
    ----------
    target : str, default=None
        A column that must be there. It tells the header from a title, and keeps its labels.
    types : dict, default=None
        As in `select`. A column of type "ignore" is left out, and one of type "auto" must be there.
    separator, decimal : str, default=None
        The characters between fields and before a fraction, where the file leaves them in doubt.
    dates : "day-first" or "month-first", default=None
        The order in 01/02/2024, where no date shows it.
    encoding : str, default="utf-8"
    sheet : str, default=None
        By default, the one sheet that has the `target`.

    Raises
    ------
    ValueError
        If the file is ambiguous or has a slip in it. The message names the cause.
    """
    from gpuselect.tables.columns import typed_columns
    from gpuselect.tables.grid import read_grid

    p.check_domains("read_table", locals(), _DOMAINS)
    types = dict(types or {})
    p.check_domains("types", types, dict.fromkeys(types, p.options(*USED_KINDS, "ignore", "auto")))
    source = Source(os.fspath(path), separator, decimal, dates, encoding, sheet)
    wanted = list(types) if target is None else [target]
    with _naming(source):
        grid = read_grid(source, wanted)
        given = {grid.find(name): name for name in [*types, *wanted]}
        kinds = {name: types.get(given.get(name, ""), "auto") for name in grid.cells.columns}
        kinds = {name: kind for name, kind in kinds.items() if kind != "ignore"}
        found = None if target is None else grid.find(target)
        if found is not None and found not in kinds:
            raise ValueError(f"the target {target!r} cannot be left out")
        return typed_columns(grid, kinds, source, found).rename(given, strict=False)


def read_new_rows(source: Source, columns: Sequence[Column]) -> tuple["pl.DataFrame", list[str]]:
    """The `columns` that `select` learnt, in their types; and what the user should know."""
    import polars as pl

    from gpuselect.tables.columns import typed_columns
    from gpuselect.tables.grid import read_grid
    from gpuselect.tables.labels import as_known_labels

    used = [column for column in columns if column.is_used]
    with _naming(source):
        grid = read_grid(source, [column.name for column in used])
        found = {column: grid.find(column.name) for column in used}
        kinds = {name: c.kind if c.format in (None, ISO) else "text" for c, name in found.items()}
        cells = typed_columns(grid, kinds, source)
    notes = [f"Skipped the empty rows between others: {grid.n_gaps}."] * bool(grid.n_gaps)
    read = {column.name: pl.repeat(None, len(cells), eager=True) for column in columns}
    for column, name in found.items():
        read[column.name] = cells[name]
        if column.kind == "category":
            labels = read[column.name] = as_known_labels(grid.cells[name], column.labels)
            new = labels.filter(~labels.is_in(column.labels))
            if 2 * len(new) > len(labels):
                notes.append(f"Most labels in {name!r} are new to the model, such as {new[0]!r}.")
    return pl.DataFrame(read), notes


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source.path}: {error}.") from error
