"""Limits that apply to a grown tree. A thread takes one tree, on either device.

They work on `ends`: for each node, itself if it exists, or else the leaf that replaces it.
"""

from gpuselect.backend.types import Array, float64, int32, int64
from gpuselect.trees.links import child_offset


def limit_tree(
    root: int,
    stop: int,
    link: Array,
    gain: Array,
    max_leaves: int,
    ccp_alpha: float,
    ends: Array,
    heap: Array,
    worth: Array,
) -> None:
    """`heap` and `worth` are scratch space, with an entry for each node."""
    if 2 * max_leaves <= stop - root:
        _split_best_first(root, stop, link, gain, max_leaves, ends, heap, worth)
        _end_at_worthless(root, stop, link, ends, worth)
    if ccp_alpha > 0:
        for back in range(stop - root):
            node = stop - 1 - back
            left = node + child_offset(link[node])
            worth[node] = float64(0)
            if _is_split(node, link, ends):
                worth[node] = max(
                    gain[node] - ccp_alpha + worth[left] + worth[left + 1], float64(0)
                )
        _end_at_worthless(root, stop, link, ends, worth)


def _is_split(node: int, link: Array, ends: Array) -> bool:
    left = node + child_offset(link[node])
    return bool((left > node) & (ends[left] == left))


def _end_at_worthless(root: int, stop: int, link: Array, ends: Array, worth: Array) -> None:
    for node in range(root, stop):
        left = node + child_offset(link[node])
        if (left > node) & ((ends[node] != node) | (worth[node] == 0)):
            ends[left] = ends[node]
            ends[left + 1] = ends[node]


def _split_best_first(
    root: int,
    stop: int,
    link: Array,
    gain: Array,
    max_leaves: int,
    ends: Array,
    heap: Array,
    worth: Array,
) -> None:
    for node in range(root, stop):
        worth[node] = float64(0)
    size, n_leaves = _offer(root, int64(0), root, link, gain, ends, heap), int64(1)
    while (size > 0) & (n_leaves < max_leaves):
        best = _take_best(root, size, gain, heap)
        worth[best] = float64(1)
        left = best + child_offset(link[best])
        size = _offer(root, size - 1, left, link, gain, ends, heap)
        size = _offer(root, size, left + 1, link, gain, ends, heap)
        n_leaves += 1


def _beats(one: int, other: int, gain: Array) -> bool:
    return bool((gain[one] > gain[other]) | ((gain[one] == gain[other]) & (one < other)))


def _offer(
    root: int, size: int, node: int, link: Array, gain: Array, ends: Array, heap: Array
) -> int:
    """Add a node that has a split to the heap, which starts at `root`. Returns its new size."""
    if not _is_split(node, link, ends):
        return size
    place = size
    while place > 0 and _beats(node, int64(heap[root + (max(place - 1, 0) >> 1)]), gain):
        heap[root + place] = heap[root + ((place - 1) >> 1)]
        place = (place - 1) >> 1
    heap[root + place] = int32(node)
    return size + 1


def _take_best(root: int, size: int, gain: Array, heap: Array) -> int:
    best, last, place = int64(heap[root]), int64(heap[root + size - 1]), int64(0)
    while 2 * place + 1 < size - 1:
        child = root + 2 * place + 1
        child += int64(_beats(int64(heap[child + 1]), int64(heap[child]), gain))
        if not _beats(int64(heap[child]), last, gain):
            break
        heap[root + place] = heap[child]
        place = child - root
    heap[root + place] = int32(last)
    return best
