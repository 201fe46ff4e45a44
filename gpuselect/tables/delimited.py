"""CSV and TSV files, through DuckDB."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from itertools import islice, product
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import duckdb
import polars as pl

from gpuselect.tables.source import HEAD_ROWS, Source, header_index, names_any

_OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_NO_SEPARATOR = "\x1f"  # for a file of one column
_DIALECT = "header = false, comment = '', escape = '\"', hive_partitioning = false"
_SNIFF = f"""
    select Delimiter from sniff_csv(
        $path, {_DIALECT}, quote = '"', skip = 0, all_varchar = true, ignore_errors = true
    )"""
_READ = f"""
    from read_csv(
        $path, {_DIALECT}, quote = $quote, skip = $skip, delim = $separator, columns = $columns,
        auto_detect = false, allow_quoted_nulls = false
    )"""


def read_delimited(
    file: BinaryIO, source: Source, wanted: Collection[str]
) -> tuple[list[str], pl.DataFrame, str]:
    """The header, the cells under it as text, and the separator."""
    with TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as database:
        database.execute("set enable_progress_bar = false")
        copy, sample = Path(folder, "table"), Path(folder, "sample")
        _write_plain(file, source, copy)
        with copy.open(encoding="utf-8") as text:
            lines = list(islice(text, HEAD_ROWS))
        separator = source.separator or _separator(database, lines, wanted, sample)
        head = _split(lines, separator)
        header = head[index := header_index(head, wanted)]
        options = {"path": str(copy), "separator": separator, "skip": index + 1}
        cells = _cells(database, options, header)
        return header[: cells.width], cells, separator


def _write_plain(file: BinaryIO, source: Source, copy: Path) -> None:
    """DuckDB gets UTF-8 with one kind of line end, and never a path that it could expand."""
    raw = gzip.GzipFile(fileobj=file) if source.path.lower().endswith(".gz") else file
    try:
        with (
            io.TextIOWrapper(raw, source.encoding) as text,
            copy.open("w", encoding="utf-8", newline="\n") as plain,
        ):
            plain.write(text.readline().removeprefix("\ufeff"))
            plain.writelines("\n" if line.isspace() else line for line in text)
    except UnicodeError as error:
        raise ValueError(
            f"it is not {source.encoding} text. Give its --encoding, such as cp1252, gbk or utf-16"
        ) from error
    except LookupError as error:  # an unknown encoding
        raise ValueError(error) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"it is not a whole gzip file: {error}") from error


def _split(lines: list[str], separator: str) -> list[list[str]]:
    csv.field_size_limit(2**31 - 1)
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _separator(
    database: duckdb.DuckDBPyConnection, lines: list[str], wanted: Collection[str], sample: Path
) -> str:
    """DuckDB's guess at the header. A title or decimal commas mislead it on the whole file."""
    splits = []
    for skip, line in enumerate(lines):
        for text in line, line.replace(", ", " "), "".join(lines[skip:]):  # a name may hold a comma
            sample.write_text(text, encoding="utf-8")
            with suppress(duckdb.InvalidInputException):
                ((guess,),) = database.execute(_SNIFF, {"path": str(sample)}).fetchall()
                (row,) = _split([line], guess)
                if len(row) > 1 and (names_any(row, wanted) or not wanted):
                    return str(guess)
                splits.append((sum(cell.upper() != cell.lower() for cell in row), guess))
    if any(names_any(row, wanted) for row in _split(lines, _NO_SEPARATOR)):
        return _NO_SEPARATOR
    return str(max(splits, key=itemgetter(0), default=(0, ","))[1])  # to list the names that it has


def _cells(
    database: duckdb.DuckDBPyConnection, options: dict[str, object], header: list[str]
) -> pl.DataFrame:
    # Many TSV files quote nothing, so a quote that makes no sense in one is part of its text.
    quotes = ['"', ""] if options["separator"] == "\t" else ['"']
    # Separators may trail the header and not the rows. DuckDB allows the reverse.
    n_named = max(place + 1 for place, name in enumerate(header) if name.strip())
    for quote, width in product(quotes, sorted({n_named, len(header)})):
        form = {"quote": quote, "columns": {f"c{place}": "varchar" for place in range(width)}}
        try:
            return pl.DataFrame(database.sql(_READ, params=options | form))
        except (duckdb.InvalidInputException, pl.exceptions.PolarsError) as error:
            failure = error
    raise ValueError(_cause(str(failure))) from failure


def _cause(message: str) -> str:
    line = re.search(r"Error on Line: (\d+)", message)
    where = f"line {line[1]}" if line else "a line"
    if sizes := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        more = "more" if int(sizes[2]) > int(sizes[1]) else "fewer"
        return f"{where} has {more} fields than the header's {sizes[1]}"
    if "unterminated quote" in message:
        return f"{where} has a quote that is not closed, or text after a closing quote"
    return f"{where} cannot be read: {message.partition('Possible')[0][-200:]}"
