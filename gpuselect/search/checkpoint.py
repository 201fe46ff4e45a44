"""A search's ledger on disk: NumPy's zip of arrays, one of which is a JSON header. No pickles."""

import json
import os
import warnings
from collections import Counter
from copy import copy, deepcopy
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from gpuselect.backend.files import FilePath, write_atomically
from gpuselect.backend.random import seed_of
from gpuselect.backend.types import HostArray
from gpuselect.search.fingerprint import digest
from gpuselect.search.ledger import Ledger

FORMAT, VERSION = "gpuselect checkpoint", 1
FINGERPRINT_SEED = 0x5EED_C0DE
"""Stands in for `random_state=None` in a fingerprint, which is taken before the file is read."""
_SHARE_OF_TIME = 0.03
_ADVICE = "It has not been changed. Delete it, or name another file."


class Checkpoint:
    """Refuses a file that is not this search's, and writes nothing until it is `resume`d.

    A clone, such as each fold of nested cross-validation fits, is not the search that the user
    gave the path to. Unless that file is its own, it keeps one beside it.
    """

    def __init__(self, path: FilePath, fingerprint: dict[str, str], is_clone: bool) -> None:
        self._path, self._fingerprint = Path(path).expanduser().absolute(), fingerprint
        self._saved = _read(self._path)
        if is_clone and (self._saved is None or self._differences()):
            self._path = self._path.with_name(f"{self._path.name}.{digest(fingerprint)[:12]}")
            self._saved = _read(self._path)
        if self._saved and (differences := self._differences()):
            raise ValueError(
                f"The checkpoint {self._path} is of another search, which differs in its "
                f"{', '.join(differences)}. {_ADVICE}"
            )
        self.seed: int = self._saved[0] if self._saved else seed_of(None)
        self._start, self._seconds_writing, self._n_written = perf_counter(), 0.0, 0
        self._has_warned = False

    def _differences(self) -> list[str]:
        saved = self._saved[1] if self._saved else {}
        return [name for name, value in saved.items() if self._fingerprint.get(name) != value]

    def resume(self, ledger: Ledger) -> None:
        if self._saved:
            ledger.merge(self._saved[2], np.arange(ledger.n_candidates))
            self._n_written, self._saved = ledger.n_done, None
        else:
            self._write(ledger)  # a path that cannot be written is an error before any work

    def save_if_cheap(self, ledger: Ledger) -> None:
        if self._seconds_writing <= _SHARE_OF_TIME * (perf_counter() - self._start):
            self.save(ledger)

    def save(self, ledger: Ledger) -> None:
        """A full disk must not cost the search itself."""
        start = perf_counter()
        try:
            if ledger.n_done > self._n_written:
                self._write(ledger)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                message = (
                    f"The checkpoint {self._path} keeps its last state, and the search goes on"
                )
                warnings.warn(f"{message}: {error}", stacklevel=2)
        self._seconds_writing += perf_counter() - start

    def _write(self, ledger: Ledger) -> None:
        tables = {"done": ledger.done} | ledger.columns
        header = {
            "format": FORMAT,
            "version": VERSION,
            "seed": self.seed,
            "fingerprint": self._fingerprint,
            "n_candidates": ledger.n_candidates,
            "splits": {name: list(table) for name, table in tables.items()},
            "unconverged": sorted(ledger.unconverged),
            "fit_errors": ledger.fit_errors,
            "score_errors": ledger.score_errors,
            "notes": ledger.notes,
        }
        text = np.frombuffer(json.dumps(header, default=int).encode(), np.uint8)
        with write_atomically(self._path) as file:
            np.savez(file, *(np.array(list(t.values())) for t in tables.values()), header=text)
        self._n_written = ledger.n_done


def _read(path: Path) -> tuple[int, dict[str, str], Ledger] | None:
    """The seed, fingerprint and ledger. An empty file, as `mkstemp` makes, is as good as none."""
    if not path.is_file() or not os.path.getsize(path):
        return None
    with path.open("rb") as file:
        try:
            arrays = np.load(file, allow_pickle=False)
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            if header["version"] <= VERSION:
                return int(header["seed"]), dict(header["fingerprint"]), _ledger(header, arrays)
        except Exception as error:  # zipfile, NumPy and JSON each have several
            raise ValueError(f"{path} is not a checkpoint, or is damaged. {_ADVICE}") from error
    raise ValueError(
        f"The checkpoint {path} has format {header['version']}, and this gpuselect reads up to "
        f"{VERSION}. Upgrade gpuselect to resume it."
    )


def _ledger(header: dict[str, Any], arrays: Any) -> Ledger:
    ledger = Ledger(header["n_candidates"], np.nan)
    tables: dict[str, dict[int, HostArray]] = {
        name: dict(zip(splits, arrays[f"arr_{i}"], strict=True))
        for i, (name, splits) in enumerate(header["splits"].items())
    }
    ledger.done, ledger.columns = tables.pop("done"), tables
    ledger.unconverged, ledger.notes = set(header["unconverged"]), header["notes"]
    ledger.fit_errors = Counter(header["fit_errors"])
    ledger.score_errors = Counter(header["score_errors"])
    return ledger


def seeded(value: Any, seed: int, copies: dict[int, Any] | None = None) -> Any:
    """`value` with `seed` for each `random_state=None` in it, so that a second run draws the same.

    A generator is copied, and so is not moved on. What was one object stays one: fits share by it.
    """
    copies = {} if copies is None else copies
    if type(value) in (list, tuple):
        return type(value)(seeded(item, seed, copies) for item in value)
    if type(value) is dict:
        return {
            name: (seed if item is None else deepcopy(item))
            if str(name).split("__")[-1] == "random_state"
            else seeded(item, seed, copies)
            for name, item in value.items()
        }
    if isinstance(value, type | FrozenEstimator):
        return value
    if id(value) not in copies and hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        copies[id(value)] = clone(value).set_params(**seeded(params, seed, copies))
    elif id(value) not in copies and hasattr(value, "get_n_splits"):
        copies[id(value)] = copy(value)
        vars(copies[id(value)]).update(seeded(vars(value), seed, copies))
    return copies.get(id(value), value)
