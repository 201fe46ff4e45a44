"""`save` and `load`."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any

import numpy as np

from gpuselect.backend.errors import ModelFileError
from gpuselect.backend.files import FilePath, write_atomically
from gpuselect.backend.types import HostArray
from gpuselect.saving.graph import Builder, Describer, UntrustedName
from gpuselect.saving.names import Names
from gpuselect.saving.soundness import check_trees

FORMAT = 1

_HEADER, _MODEL = "gpuselect.json", "model.json"
_ZIP_HEADER_BYTES = 30  # before the name of an archive's first member
_MOST_COMPRESSED_BYTES = 2**18  # larger arrays would take far longer to compress than to write


def save(model: Any, path: FilePath, *, trusted: Iterable[Any] = ()) -> None:
    """Write an estimator, search, pipeline or `select` result to a file that `load` opens.

    Any old file at `path` stays whole until the new one is.

    Parameters
    ----------
    trusted : classes and functions, default=()
        Those in the model that are not gpuselect's, scikit-learn's or NumPy's. Only their names are
        saved, so `load` must be given them too.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("The model comes first: save(model, path).")
    describer = Describer(Names(trusted))
    description = describer.describe(model)
    if describer.unnamed:
        raise TypeError(_unsavable(describer.unnamed))
    header = {"format": FORMAT, "gpuselect": import_module("gpuselect").__version__}
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in (_HEADER, header), (_MODEL, description):
            with _new_member(archive, name, compress=True) as member:
                member.write(json.dumps(content, separators=(",", ":")).encode())
        for number, array in enumerate(describer.arrays):
            is_small = array.nbytes <= _MOST_COMPRESSED_BYTES
            with _new_member(archive, f"{number}.npy", compress=is_small) as member:
                np.save(member, array, allow_pickle=False)


def load(path: FilePath, *, trusted: Iterable[Any] = ()) -> Any:
    """The model that `save` wrote, on the CPU. Opening a file runs no code from it.

    Parameters
    ----------
    trusted : classes and functions, default=()
        Those that `save` was given.

    Raises
    ------
    ModelFileError
        If the file is not a saved model, is damaged, is of a newer format or needs more trust.
    """
    names = Names(trusted)
    with open(path, "rb") as file, _explaining(os.fspath(path)):
        if not file.read(64)[_ZIP_HEADER_BYTES:].startswith(_HEADER.encode()):
            raise ModelFileError(f"{path} is not a model that gpuselect saved.")
        with zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT:
                raise ModelFileError(
                    f"{path} was saved by gpuselect {header['gpuselect']} in format "
                    f"{header['format']}, and this release reads up to format {FORMAT}. "
                    "Upgrade gpuselect."
                )
            builder = Builder(names, lambda number: _read_array(archive, number))
            model = builder.build(json.loads(archive.read(_MODEL)))
        for thing in builder.built.values():
            check_trees(thing)
    return model


def _new_member(archive: zipfile.ZipFile, name: str, *, compress: bool) -> IO[bytes]:
    entry = zipfile.ZipInfo(name)  # with no date, so that one model always gives the same bytes
    entry.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    return archive.open(entry, "w", force_zip64=not compress)


def _read_array(archive: zipfile.ZipFile, number: int) -> HostArray:
    with archive.open(f"{number}.npy") as member:
        array: HostArray = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is tested on reaching the end
            raise ValueError("an array has the wrong size")
    return array


def _unsavable(things: list[Any]) -> str:
    names = sorted({getattr(thing, "__qualname__", thing.__name__) for thing in things})
    if {"<lambda>", "generator"} & {thing.__name__ for thing in things}:
        advice = (
            "Replace a lambda with a named function and a generator with a list, or save only a "
            "search's best_estimator_."
        )
    else:
        advice = "Pass them as trusted=[...] to both save and load."
    return f"The model holds {', '.join(names)}, and a file holds no code. {advice}"


@contextmanager
def _explaining(path: str) -> Iterator[None]:
    try:
        yield
    except (ModelFileError, Warning):
        raise
    except UntrustedName as error:
        kind, _, name = str(error).rpartition(" ")
        advice = "Pass it as trusted=[...]." if kind == "trusted" else "It may need an upgrade."
        raise ModelFileError(
            f"{path} needs {name}, which gpuselect does not know. {advice}"
        ) from None
    except (ImportError, MemoryError) as error:
        raise ModelFileError(f"{path} cannot be opened here: {error}") from error
    except Exception as error:  # damage can surface as almost any error
        raise ModelFileError(f"{path} is damaged or cut short: {error}") from error
