"""The user's table, target and groups, read into what the searches take."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.selection import copies as duplicates
from gpuselect.selection.cells import Cells, Table, read_cells
from gpuselect.selection.columns import USED_KINDS, Column, declared_column, learn_column
from gpuselect.selection.features import assemble, conform, sparse_features
from gpuselect.selection.findings import Finding, about_copies, about_repeated_ids
from gpuselect.selection.leaks import find_leaks
from gpuselect.selection.target import Target, read_target


@dataclass(frozen=True)
class Problem:
    """Its arrays have an entry for each row that has a target."""

    table: Table
    target: Target
    target_name: str | None
    groups: HostArray | None
    columns: tuple[Column, ...]
    X: Any
    origins: HostArray
    """Equal for rows that must stay on one side of a split."""
    findings: list[Finding]


def read_problem(X: Any, y: Any, groups: Any, task: str, types: Mapping[Any, str]) -> Problem:
    table = Table(X)
    y, target_name = table.column(y, "y")
    target = read_target(y, task)
    kinds = _declared_kinds(table, types)
    if groups is not None:
        groups, name = table.column(groups, "groups")
        kinds = {name: "ignore"} | kinds if name else kinds
        groups = _group_codes(read_cells(groups).take(target.rows))
    if table.is_sparse:
        matrix = sparse_features(table.data)[target.rows]
        columns: tuple[Column, ...] = (Column("X", "sparse", width=table.n_columns),)
        origins = duplicates.find_sparse_copies(matrix)
        copies = list(about_copies(len(origins) - len(np.unique(origins)), False))
        return Problem(table, target, target_name, groups, columns, matrix, origins, copies)
    cells = {
        name: table.cells(place).take(target.rows)
        for place, name in enumerate(table.names)
        if name != target_name
    }
    columns = _learn_columns(cells, kinds)
    used = [column for column in columns if column.is_used]
    conformed = [conform(column, cells[column.name]) for column in used]
    origins, copies = _origins([one.values for one in conformed])
    findings = [*find_leaks(used, conformed, target, np.unique(origins)), *copies]
    if groups is None:
        undeclared = [
            pair for pair in zip(used, conformed, strict=True) if pair[0].name not in kinds
        ]
        findings += about_repeated_ids(undeclared)
    matrix = assemble(used, conformed)
    return Problem(table, target, target_name, groups, columns, matrix, origins, findings)


def _declared_kinds(table: Table, types: Mapping[Any, str]) -> dict[str, str]:
    if types and table.is_sparse:
        raise ValueError("types does not apply to a wide sparse matrix, which holds numbers.")
    for name, kind in types.items():
        if kind not in (*USED_KINDS, "ignore"):
            raise ValueError(
                f"The type of {name!r} must be one of {[*USED_KINDS, 'ignore']}; got {kind!r}."
            )
    return {table.names[table.place_of(name, "a key of types")]: k for name, k in types.items()}


def _group_codes(cells: Cells) -> HostArray:
    if n_missing := np.count_nonzero(np.isnan(cells.values)):
        raise ValueError(f"groups is missing in {n_missing} rows. Each row needs a group.")
    return np.unique(cells.values, return_inverse=True)[1]


def _learn_columns(cells: Mapping[str, Cells], kinds: Mapping[str, str]) -> tuple[Column, ...]:
    if not cells:
        raise ValueError("X has no columns to learn from.")
    origins, _ = _origins([one.values for one in cells.values()])
    distinct_rows = np.unique(origins)
    for finds_counters in (True, False):  # a counter with nothing beside it is a feature
        columns = tuple(
            declared_column(name, one, kinds[name])
            if name in kinds
            else learn_column(name, one, distinct_rows, finds_counters)
            for name, one in cells.items()
        )
        if any(column.is_used for column in columns):
            return columns
    causes = ", ".join(f"{column.name!r} ({column.kind})" for column in columns[:10])
    raise ValueError(f"X has no columns to learn from. All were left out: {causes}.")


def _origins(columns: list[HostArray]) -> tuple[HostArray, list[Finding]]:
    origins = duplicates.find_copies(columns)
    are_natural = duplicates.are_natural(origins, columns)
    findings = list(about_copies(len(origins) - len(np.unique(origins)), are_natural))
    return np.arange(len(origins)) if are_natural else origins, findings
