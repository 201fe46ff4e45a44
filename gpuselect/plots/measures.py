"""A scorer as people read it: an error is positive, and lower is better."""

import re
from typing import Any, NamedTuple

_SPELLINGS = {"roc": "ROC", "auc": "AUC", "r2": "R²", "d2": "D²", "f1": "F1", "brier": "Brier"}


class Measure(NamedTuple):
    name: str
    sign: int = 1
    """What a score is multiplied by to be shown."""

    @property
    def label(self) -> str:
        return self.name + " (lower is better)" * (self.sign < 0)


def measure_of(scoring: Any, name: str | None = None) -> Measure:
    """`scoring` is a scorer or its name. `name` is the user's own for it."""
    if isinstance(scoring, str):
        known, is_negated = scoring.removeprefix("neg_"), scoring.startswith("neg_")
    else:  # only the repr of a scorer says in public what it was made from
        made = re.match(r"make_scorer\((\w+?)(_score)?[,)]", repr(scoring))
        known, is_negated = made[1] if made else "score", "greater_is_better=False" in repr(scoring)
    if name is not None and name != scoring:
        return Measure(name.removeprefix("neg_") if is_negated else name, 1 - 2 * is_negated)
    return Measure(" ".join(_SPELLINGS.get(w, w) for w in known.split("_")), 1 - 2 * is_negated)
