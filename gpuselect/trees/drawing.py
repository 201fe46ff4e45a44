"""One tree as indented text, or as a Graphviz drawing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from gpuselect.backend.coding import Coding
from gpuselect.trees.structure import TreeStructure


@dataclass(frozen=True)
class Drawing:
    tree: TreeStructure
    names: Sequence[str]
    coding: Coding
    classes: list[Any] | None
    """For each output."""
    max_depth: int | None

    def text(self) -> str:
        lines = []
        for node, depth, parent, side in self._nodes():
            way = "" if parent < 0 else f"{self._condition(parent, side)}: "
            line = f"{way}{self._summary(node)}{' ...' * self._is_cut_off(node, depth)}"
            lines.append("|   " * depth + (line if line.isprintable() else repr(line)[1:-1]))
        return "\n".join(lines)

    def dot(self) -> str:
        lines = ["digraph tree {", "node [shape=box, style=rounded];"]
        for node, depth, parent, side in self._nodes():
            summary = self._summary(node) + " ..." * self._is_cut_off(node, depth)
            lines.append(f"{node} [label={_as_label(summary)}];")
            if parent >= 0:
                lines.append(
                    f"{parent} -> {node} [label={_as_label(self._condition(parent, side))}];"
                )
        return "\n".join([*lines, "}"])

    def _nodes(self) -> Iterator[tuple[int, int, int, int]]:
        """Each node with its depth, parent and side, depth first."""
        pending, tree = [(0, 0, -1, 0)], self.tree
        while pending:
            node, depth, _, _ = entry = pending.pop()
            yield entry
            if tree.children_left[node] >= 0 and depth != self.max_depth:
                pending.append((int(tree.children_right[node]), depth + 1, node, 1))
                pending.append((int(tree.children_left[node]), depth + 1, node, 0))

    def _is_cut_off(self, node: int, depth: int) -> bool:
        return bool(depth == self.max_depth and self.tree.children_left[node] >= 0)

    def _condition(self, node: int, side: int) -> str:
        tree, feature = self.tree, int(self.tree.feature[node])
        name, threshold = self.names[feature], tree.threshold[node]
        if threshold == np.inf:
            return f"{name} is {'missing' if side else 'not missing'}"
        if node in tree.left_categories:
            codes = (tree.right_categories if side else tree.left_categories)[node]
            test = f"in {{{', '.join(self._label(feature, code) for code in codes)}}}"
        else:
            test = f"{'>' if side else '<='} {self._label(feature, threshold)}"
        return f"{name} {test}{' or missing' * int(tree.missing_go_to_left[node] != side)}"

    def _label(self, feature: int, code: float) -> str:
        labels = self.coding[feature].labels if feature in self.coding else None
        return f"{code:.10g}" if labels is None else str(labels[int(code)])

    def _summary(self, node: int) -> str:
        values = self.tree.value[node]
        if self.classes is None:
            parts = [f"{value:.6g}" for value in values[:, 0]]
        else:
            pairs = zip(self.classes, values, strict=True)
            parts = [f"{labels[shares.argmax()]} ({shares.max():.0%})" for labels, shares in pairs]
        return f"{', '.join(parts)}, {self.tree.n_node_samples[node]:,} rows"


def _as_label(text: str) -> str:
    """In Graphviz's HTML-like labels, escaped text stays text."""
    return f"<{escape(text).replace(chr(92), '&#92;&#92;')}>"
