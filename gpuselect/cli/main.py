"""Run a command, and turn whatever stops it into one line and an exit code."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from gpuselect.cli.arguments import make_parser
from gpuselect.cli.terminal import tell

FAILED, INTERRUPTED, CLOSED_PIPE = 1, 130, 141  # the last two as a shell reports those signals


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        commands = _import_commands()  # which is slow, so Ctrl-C may come during it
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell("warning", message)
            getattr(commands, options.command)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("error", "Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return CLOSED_PIPE
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        tell("error", _cause(error))
        if isinstance(error, OSError) and not error.filename:  # standard output may be full
            _discard_output()
        return FAILED
    return 0


def _import_commands() -> ModuleType:
    """Searching the modules' objects for garbage would take a quarter of a short command's time."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return import_module("gpuselect.cli.commands")
    finally:
        gc.freeze()
        gc.enable()


def _discard_output() -> None:
    """Or Python would fail again, and say so, when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: " * bool(error.filename) + f"{error.strerror}."
    if isinstance(error, ValueError | RuntimeError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}"
