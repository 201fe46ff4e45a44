"""The values that one parameter takes, laid out along an axis."""

from collections.abc import Hashable, Mapping, Sequence
from math import ceil, isfinite
from typing import Any

import numpy as np

from gpuselect.backend.parameters import identity
from gpuselect.comparison.names import distinct
from gpuselect.plots.canvas import Axes, plain, scale_for

_MOST_TICKS = 12
_CHARACTERS_ACROSS = 50


class Levels:
    """Numbers in order, then other values as they came, then None, which means no limit."""

    def __init__(self, name: str, settings: Sequence[Mapping[str, Any]]) -> None:
        found = {key_of(one[name]): _native(one[name]) for one in settings if name in one}
        self.name, self.values = name, sorted(found.values(), key=_order)
        self._codes = {key_of(value): code for code, value in enumerate(self.values)}
        self.codes = np.array([self._codes[key_of(s[name])] if name in s else -1 for s in settings])
        """Each candidate's level, or -1 if it lacks the parameter."""
        # 1 and 1.0 mean different things to max_features, and cannot share a place.
        self.is_numeric = all(map(_is_number, self.values)) and len({*self.values}) == len(self)
        self.positions = np.array(self.values if self.is_numeric else range(len(self)), float)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_ordered(self) -> bool:
        return all(v is None or type(v) in (int, float) for v in self.values)

    @property
    def labels(self) -> list[str]:
        labels = list(map(label_of, self.values))
        if len(set(labels)) < len(labels):
            labels = list(map(_in_full, self.values))
        return distinct(labels)

    def find(self, value: Any) -> int:
        """The level of a value that a user typed, perhaps as a label rounds it."""
        if key_of(value) in self._codes:
            return self._codes[key_of(value)]
        numbers = [known for known in self.values if _is_number(known) and _is_number(value)]
        nearest = min(numbers, key=lambda known: abs(known - value), default=None)
        if nearest is not None and label_of(float(nearest)) == label_of(float(value)):
            return self._codes[key_of(nearest)]
        raise ValueError(f"{self.name} was never {value!r}. Its values are {self.labels}.")

    def lay_out(self, ax: Axes, side: str) -> None:
        """Put `positions` on the "x" or "y" axis."""
        if not self.is_numeric:
            self.name_ticks(ax, side)
            getattr(ax, f"set_{side}lim")(-0.5, len(self) - 0.5)
            return
        scale = scale_for(self.positions)
        getattr(ax, f"set_{side}scale")(**scale)
        if scale["value"] == "log" and self.positions[-1] < 200 * self.positions[0]:
            axis = getattr(ax, f"{side}axis")  # powers of ten alone would be too few
            axis.get_major_locator().set_params(subs=(1, 2, 5))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        if scale["value"] == "linear" and all(isinstance(value, int) for value in self.values):
            ax.locator_params(side, integer=True)  # type: ignore[arg-type]

    def name_ticks(self, ax: Axes, side: str) -> None:
        """Label the places 0, 1, 2 and so on. Of many numbers, only some."""
        step = ceil(len(self) / _MOST_TICKS) if any(map(_is_number, self.values[1:2])) else 1
        places = range(len(self) - 1, -1, -step)[::-1]
        labels = [plain(label, 28) for label in np.array(self.labels, object)[places]]
        is_tight = side == "x" and len(labels) * max(map(len, labels)) > _CHARACTERS_ACROSS
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
        getattr(ax, f"set_{side}ticks")(places, labels, **slant)


def key_of(value: Any) -> Hashable:
    return identity(_native(value))


def label_of(value: Any) -> str:
    if isinstance(value := _native(value), float):
        return f"{value:.3g}" if abs(value) < 1e3 or abs(value) >= 1e6 else f"{value:.0f}"
    if hasattr(value, "fit"):
        return type(value).__name__
    return " ".join(str(getattr(value, "__name__", value)).split())


def _in_full(value: Any) -> str:
    return " ".join(repr(float(f"{value:.5g}") if isinstance(value, float) else value).split())


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _is_number(value: Any) -> bool:
    value = _native(value)
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def _order(value: Any) -> tuple[int, float]:
    return (0, value) if isinstance(value, int | float) else (1 + (value is None), 0)
