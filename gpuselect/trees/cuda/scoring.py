"""What the searches of small and of large nodes have in common."""

from gpuselect.backend.types import Array
from gpuselect.trees.cuda.tables import KEY, MASS, TOTAL
from gpuselect.trees.recipes import (
    COUNT_BITS,
    CRITERION,
    IS_RANDOM,
    N_CELLS,
    PLANTING,
    is_allowed,
    setting,
)
from gpuselect.trees.rules import (
    MISSING_BIN,
    NO_SPLIT,
    class_term,
    classes_score,
    feature_key,
    sums_score,
    window,
)
from gpuselect.trees.tallies import CUT, FEATURE, SLOT


def node_window(
    recipe: Array,
    node: Array,
    edges: Array,
    first_edge: Array,
    feature: int,
    lowest: int,
    highest: int,
) -> tuple[int, int]:
    first, key = first_edge[setting(recipe, PLANTING), feature], feature_key(node[KEY], feature)
    return window(
        recipe[IS_RANDOM] > 0, edges, first, lowest, highest, setting(recipe, N_CELLS), key
    )


def score_sums(recipe: Array, node: Array, left_mass: int, left_sum: int, logs: Array) -> float:
    if not is_allowed(recipe, left_mass, node[MASS]):
        return NO_SPLIT
    criterion, bits = setting(recipe, CRITERION), setting(recipe, COUNT_BITS)
    return sums_score(criterion, left_mass >> bits, left_sum, node[MASS] >> bits, node[TOTAL], logs)


def score_classes(
    recipe: Array, node: Array, left_mass: int, left: float, right: float, logs: Array
) -> float:
    if not is_allowed(recipe, left_mass, node[MASS]):
        return NO_SPLIT
    criterion, bits = setting(recipe, CRITERION), setting(recipe, COUNT_BITS)
    return classes_score(criterion, left_mass >> bits, node[MASS] >> bits, left, right, logs)


def term_of(recipe: Array, class_mass: int, logs: Array) -> float:
    return class_term(setting(recipe, CRITERION), class_mass >> setting(recipe, COUNT_BITS), logs)


def is_better(score: float, place: int, best: float, best_place: int) -> bool:
    """The CPU's order of ties, for candidates that are met in any order."""
    return (score > best) | ((score == best) & (place < best_place))


def widen_range(bin_: int, lowest: int, highest: int, has_missing: bool) -> tuple[int, int, bool]:
    is_missing = bin_ == MISSING_BIN
    return (
        min(lowest, bin_),
        highest if is_missing else max(highest, bin_),
        has_missing | is_missing,
    )


def has_range(lowest: int, highest: int, has_missing: bool) -> bool:
    return (lowest < highest) | (has_missing & (lowest == highest))


def note_split(split: Array, feature: int, slot: int, cut: int) -> None:
    split[FEATURE] = feature
    split[SLOT] = slot
    split[CUT] = cut
