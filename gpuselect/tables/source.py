"""A file to read, and how its header is told from a title."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

HEAD_ROWS = 30
"""The header is among this many rows."""


@dataclass(frozen=True)
class Source:
    path: str
    """"-" is standard input."""
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spaces or the encoding of accents."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def names_any(row: Sequence[str], wanted: Collection[str]) -> bool:
    return not {*map(name_key, row)}.isdisjoint(map(name_key, wanted))


def header_index(head: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The first row that spans the table, or that fills half of it and names a wanted column."""
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in head]
    used = sorted(set[int]().union(*filled))
    if not used:
        raise ValueError("it is empty")
    is_named = [names_any(row, wanted) for row in head]
    for index, places in enumerate(filled):
        spans = places >= {*used[1:]} and len(places) >= min(
            len(used), 2
        )  # row labels have no name
        if spans or (is_named[index] and 2 * len(places) > len(used)):
            return index
    return is_named.index(True) if any(is_named) else next(i for i, f in enumerate(filled) if f)
