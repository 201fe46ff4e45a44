"""Text in cells: the spellings of missing, and of one label."""

import shlex
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

import polars as pl

from gpuselect.tables.numbers import EXACT_DIGITS
from gpuselect.tables.source import name_key

_MISSING = """
    ? NA N/A n/a N/a n.a. N.A. NaN nan NAN NULL null Null <NA> NaT \\N #N/A #NA
    #DIV/0! #NAME? #NULL! #NUM! #REF! #VALUE!
""".split()  # noqa: SIM905
_TYPESET = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_MOST_CLASSES = 50


def cleaned(column: pl.Series) -> pl.Series:
    """With null for what is missing, and one encoding of accents and spaces."""
    if column.dtype.is_nested():
        raise ValueError(f"the column {column.name!r} holds lists or records. Leave it out: --drop")
    if column.name.startswith("^") and column.name.endswith("$"):  # a pattern, to Polars
        raise ValueError(f"the column {column.name!r} needs another name, or --drop")
    if column.dtype != pl.String:
        return column
    if column.str.len_bytes().sum() != column.str.len_chars().sum():  # some is not ASCII
        column = column.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
    return column.set(column.is_in(["", *_MISSING]), None)


def as_target(text: pl.Series, typed: pl.Series) -> pl.Series:
    """What may be classes keep their spelling, such as "+1" or "1.0", and none is lost."""
    if typed.dtype == pl.String:
        _check_spellings(typed)
    if typed.dtype != pl.Float64 or typed.n_unique() > _MOST_CLASSES or (typed % 1 != 0).any():
        return typed
    if len(words := text.filter(typed.is_null()).drop_nulls()):
        name = shlex.quote(text.name)
        raise ValueError(
            f"the target has {words[0]!r} among numbers. Give --type {name}=category if it is a "
            f"class, or --type {name}=number if it is missing"
        )
    is_plain = text.cast(pl.Float64, strict=False).equals(typed)
    is_usual = text.str.contains(r"^-?\d+$").all()
    return text if is_plain and not is_usual and text.n_unique() == typed.n_unique() else typed


def _check_spellings(target: pl.Series) -> None:
    """Refuse what may be one class spelt in two ways. A letter's case may be all that it says."""
    spellings: dict[object, str] = {}
    for label in target.drop_nulls().unique(maintain_order=True):
        if len(label) > 1 and (other := spellings.setdefault(_key(label), label)) != label:
            raise ValueError(
                f"the target has both {other!r} and {label!r}. Spell them alike, or give "
                f"--type {shlex.quote(target.name)}=category to keep them apart"
            )


def as_known_labels(cells: pl.Series, labels: Collection[str]) -> pl.Series:
    """Each cell as the one label that it can stand for, such as 7 for 007, or Male for male."""
    text, exact, keys = cells.cast(pl.String), set(labels), list(map(_key, labels))
    counts = Counter(keys)
    by_key = {key: label for key, label in zip(keys, labels, strict=True) if counts[key] == 1}
    found = text.drop_nulls().unique()
    meant = [
        label if label in exact else clean and by_key.get(_key(clean), clean)
        for label, clean in zip(found, cleaned(found), strict=True)
    ]
    return text.replace_strict(found, pl.Series(meant, dtype=pl.String), default=None)


def _key(label: str) -> object:
    with suppress(ValueError):
        if len(label) <= EXACT_DIGITS and "_" not in label:
            return float(label)
    return name_key(label).translate(_TYPESET).removesuffix(".")
