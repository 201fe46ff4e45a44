"""A value for each part of the rows, and what can be done with it without gathering them.

`each`, `over`, `gather` and `keep` also take plain values, which count as one part. So a step that
is written with them serves rows in memory too.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from gpuselect.backend.types import Array


def add(one: Any, other: Any) -> Any:
    """The sum of two numbers or arrays, or of two tuples of them."""
    if not isinstance(one, tuple):
        return one + other
    return getattr(type(one), "_make", tuple)(map(add, one, other))


class Parts(ABC):
    """It is lazy: each pass computes the values afresh, back to those that were kept.

    Functions must be pure, since a lost value is computed again. They and their results must
    pickle. Dask can weigh arrays and tuples of them, but no other class, when it decides to spill.
    """

    sizes: tuple[int, ...]
    """The rows in each part of the source. Its empty parts are left out."""

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def offsets(self) -> "Parts":
        """The number of each part's first row, among all the rows."""
        return self.listed(list(accumulate(self.sizes[:-1], initial=0)))

    def align(self, array: Any) -> "Parts":
        """Another array with as many rows, such as `y`, cut at the same places."""
        self._require_rows(len(array))
        ends, rows = list(accumulate(self.sizes, initial=0)), getattr(array, "iloc", array)
        cuts = map(slice, ends[:-1], ends[1:])
        return self.listed([rows[c, ...] if hasattr(rows, "device") else rows[c] for c in cuts])

    def _require_rows(self, n_rows: int) -> None:
        if n_rows != self.n_rows:
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {self.n_rows} rows, and another "
                f"input has {n_rows}."
            )

    @abstractmethod
    def listed(self, values: Sequence[Any]) -> "Parts":
        """These values, one for each part."""

    @abstractmethod
    def only(self, indices: Sequence[int]) -> "Parts":
        """Some of the parts."""

    @abstractmethod
    def _mapped(self, function: Callable[..., Any], sources: Sequence["Parts"]) -> "Parts": ...

    @abstractmethod
    def keep(self) -> "Parts":
        """The same values, computed once and held for as long as the result lives.

        Dask remembers every step that led to a kept value. A loop that derives each from the last
        should now and then derive one from the source instead.
        """

    @abstractmethod
    def gather(self) -> list[Any]:
        """One pass, which brings each part's value here. They should be small."""

    @abstractmethod
    def reduce(self, merge: Callable[[Any, Any], Any] = add) -> Any:
        """One pass. Neighbours are merged in pairs, so the order depends only on their number."""

    @abstractmethod
    def as_array(self, like: Array) -> Array:
        """Values that have their parts' rows, as one array. On Dask it is lazy.

        `like` has the values' array type, dtype and other axes.
        """


class _Call:
    """A function, with the arguments that are the same for every part."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._function = function
        self._places = [i for i, value in enumerate(arguments) if isinstance(value, Parts)]
        self._arguments = [None if isinstance(value, Parts) else value for value in arguments]
        self.__name__ = getattr(function, "__name__", "step").strip("_<>")

    def __call__(self, *values: Any) -> Any:
        arguments = list(self._arguments)
        for place, value in zip(self._places, values, strict=True):
            arguments[place] = value
        return self._function(*arguments)


def each(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function` of each part, lazily. An argument that is `Parts` stands for that part's value."""
    sources = [value for value in arguments if isinstance(value, Parts)]
    if not sources:
        return function(*arguments)
    return sources[0]._mapped(_Call(function, arguments), sources)


def over(
    function: Callable[..., Any], *arguments: Any, merge: Callable[[Any, Any], Any] = add
) -> Any:
    """`each`, merged into one result."""
    result = each(function, *arguments)
    return result.reduce(merge) if isinstance(result, Parts) else result


def gather(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """`each`, as a list."""
    result = each(function, *arguments)
    return result.gather() if isinstance(result, Parts) else [result]


def keep(function: Callable[..., Any], *arguments: Any) -> Any:
    """`each`, computed once and held."""
    result = each(function, *arguments)
    return result.keep() if isinstance(result, Parts) else result
