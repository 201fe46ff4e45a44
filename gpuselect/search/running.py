"""How an evaluation's work gets done: here, on several GPUs or on a cluster.

The ledger says which candidates each split still needs. A unit of work is some splits and some of
those candidates, and whatever runs it hands back a ledger. Here, all that is left is one unit.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from typing import TYPE_CHECKING

import numpy as np

from gpuselect.backend.memory import TooLarge
from gpuselect.backend.types import HostArray
from gpuselect.resampling.splits import Split

if TYPE_CHECKING:
    from gpuselect.search.evaluation import Evaluation


def unfinished(
    evaluation: "Evaluation", splits: Iterable[Split]
) -> Iterator[tuple[Iterator[Split], HostArray]]:
    """Runs of splits that still need the same candidates, and those candidates."""
    ledger, valid = evaluation.ledger, evaluation.candidates

    def missing(split: Split) -> list[int] | None:
        done = ledger.done.get(split.number)
        return None if done is None else valid[~done[valid]].tolist()

    for candidates, run in groupby(splits, missing):
        if candidates is None or candidates:
            yield run, valid if candidates is None else np.array(candidates)


def run_here(evaluation: "Evaluation", splits: Iterator[Split]) -> Generator[None]:
    """Yields each time the ledger grows. When memory runs out, it goes on in smaller batches."""
    taken: dict[int, Split] = {}  # and not finished, since a splitter cannot be asked twice

    def is_finished(number: int) -> bool:
        return evaluation.ledger.count_done(number) == len(evaluation.candidates)

    def take() -> Iterator[Split]:
        try:
            for split in splits:
                if not is_finished(split.number):
                    taken[split.number] = split
                yield split
        except MemoryError as error:
            raise TooLarge(f"There is no memory left for the next split. {error}") from error

    while True:
        try:
            for run, candidates in unfinished(evaluation, chain(list(taken.values()), take())):
                with closing(evaluation.evaluate(run, candidates)) as numbers:
                    for number in numbers:
                        if is_finished(number):
                            taken.pop(number, None)
                        yield
            return
        except MemoryError as error:
            evaluation.halve_batches(error)
