"""The command's arguments. This imports nothing slow, so that `--help` answers at once."""

import argparse
from collections.abc import Callable
from typing import NoReturn

from gpuselect import __version__

_TYPES = "number", "boolean", "category", "text", "date"
_TABLE = "a CSV or TSV file, which may be gzipped; a Parquet or xlsx file; or - for standard input"
USAGE_ERROR = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR, f"gpuselect: error: {message}. See {self.prog} --help.\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gpuselect", description="Choose a model for a table, and use it.")
    parser.add_argument("--version", action="version", version=f"gpuselect {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_arguments, summary in [
        ("fit", _add_fit, "tune several kinds of model on a table, and save the best"),
        ("predict", _add_predict, "write a header, then a prediction for each row, as CSV"),
        ("info", _add_info, "describe this machine, and a saved model"),
    ]:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_arguments(command)
        command.add_argument("--json", action="store_true", help="write JSON in place of text")
    return parser


def _add_fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=_TABLE)
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--out", required=True, metavar="MODEL", help="where to save the model")
    add("--report", metavar="HTML", help="also write a page with pictures")
    add = parser.add_argument_group("choosing").add_argument
    add("--task", default="auto", choices=["auto", "classification", "regression"])
    add("--scoring", metavar="NAME", help="a scorer of scikit-learn's, such as f1 or neg_log_loss")
    add("--drop", nargs="+", action="extend", default=[], metavar="COLUMN", help="leave these out")
    add(
        "--type",
        type=_column_type,
        action="append",
        default=[],
        metavar="COLUMN=TYPE",
        help=f"one of {', '.join(_TYPES)}, in place of what is inferred; may be repeated",
    )
    add("--cv", type=_whole(2), metavar="N", help="the number of splits")
    add("--groups", metavar="COLUMN", help="keep rows with the same value on one side of a split")
    add("--by-time", metavar="COLUMN", help="test on later rows, in the order of this column")
    add("--budget", type=float, metavar="SECONDS", help="stop searching after this long")
    add("--seed", type=_whole(0), default=0, metavar="N", help="default: 0")
    add("--jobs", type=int, metavar="N", help="threads; default: every core")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    _add_reading(parser)


def _add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that fit saved")
    parser.add_argument("file", metavar="FILE", help=_TABLE)
    parser.add_argument("--proba", action="store_true", help="add each class's probability")
    _add_reading(parser)


def _add_info(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a saved model")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where a file leaves it in doubt").add_argument
    add("--separator", type=_separator, metavar="CHARACTER", help="between fields, or tab")
    add("--decimal", choices=["point", "comma"], help="the mark before a fraction")
    add("--dates", choices=["day-first", "month-first"], help="the order in 01/02/2024")
    add("--encoding", default="utf-8", help="such as cp1252, gbk or utf-16; default: utf-8")
    add("--sheet", metavar="NAME", help="default: the one that has the columns")


def _whole(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and int(text) >= least):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return read


def _column_type(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name or kind not in _TYPES:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN= and one of {', '.join(_TYPES)}")
    return name, kind


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
