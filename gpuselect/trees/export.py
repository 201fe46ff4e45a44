"""A fitted ensemble in the forms that Treelite and SHAP read."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.types import HostArray
from gpuselect.trees.forest import Forest
from gpuselect.trees.structure import TreeStructure, describe_tree

_LARGEST_SHAP_CODE = 30
_FIRST_SHAP_WITH_SUBSETS = "0.55.0"


class Additive(NamedTuple):
    """A model whose raw outputs are an offset plus a value from each tree."""

    forest: Forest
    values: HostArray
    """(nodes, outputs). With one column and more outputs, the trees take the outputs in turn."""
    offset: HostArray
    link: str = "identity"
    """Treelite's name for the step from raw outputs to predictions."""
    temperature: float = 1.0
    """Raw outputs are divided by it before the link."""

    def trees(self) -> Iterator[TreeStructure]:
        forest = self.forest.to(CPU)
        for tree, values in enumerate(np.split(self.values, forest.roots[1:])):
            yield describe_tree(forest.trees(tree, tree + 1), values)

    @property
    def takes_turns(self) -> bool:
        return len(self.values.T) < len(self.offset)


def to_treelite(model: Additive, n_features: int, has_classes: bool) -> Any:
    builders, (_, width) = import_module("treelite.model_builder"), model.values.shape
    n_outputs, n_trees = len(model.offset), model.forest.n_trees
    turns = [tree % n_outputs if width == 1 else -1 for tree in range(n_trees)]
    task = "kMultiClf" if n_outputs > 1 else "kBinaryClf"
    shape = (
        (1, [n_outputs], (1, width)) if has_classes else (n_outputs, [1] * n_outputs, (width, 1))
    )
    places = ([0] * n_trees, turns) if has_classes else (turns, [0] * n_trees)
    builder = builders.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=builders.Metadata(
            n_features, task if has_classes else "kRegressor", False, *shape
        ),
        tree_annotation=builders.TreeAnnotation(n_trees, *places),
        postprocessor=builders.PostProcessorFunc(model.link),
        base_scores=(model.offset / model.temperature).tolist(),
    )
    for tree in model._replace(values=model.values / model.temperature).trees():
        builder.start_tree()
        for node in range(tree.node_count):
            builder.start_node(node)
            _build_node(builder, tree, node)
            builder.data_count(int(tree.n_node_samples[node]))
            builder.end_node()
        builder.end_tree()
    return builder.commit()


def _build_node(builder: Any, tree: TreeStructure, node: int) -> None:
    feature, left = int(tree.feature[node]), int(tree.children_left[node])
    missing_left, values = bool(tree.missing_go_to_left[node]), tree.value[node].tolist()
    ways = {"default_left": missing_left, "left_child_key": left, "right_child_key": left + 1}
    if left < 0:
        builder.leaf(values if len(values) > 1 else values[0])
    elif node in tree.left_categories:
        # The list names the side that missing values do not take, so new categories follow them.
        listed = (tree.right_categories if missing_left else tree.left_categories)[node]
        codes = _whole_codes(listed, 2**31 - 1, "Treelite")
        builder.categorical_test(
            feature, category_list=codes, category_list_right_child=missing_left, **ways
        )
    else:
        builder.numerical_test(feature, float(tree.threshold[node]), opname="<=", **ways)


def _whole_codes(codes: HostArray, largest: int, reader: str) -> list[int]:
    if ((codes < 0) | (codes > largest) | (codes % 1 != 0)).any():
        raise NotSupportedError(
            f"{reader} needs categories that are coded as whole numbers from 0 to {largest:,}, and "
            f"this model has codes from {codes.min():g} to {codes.max():g}."
        )
    return [int(code) for code in codes]


def _check_shap_reads_subsets() -> None:
    """An older SHAP would take each subset for a threshold, and explain another model."""
    installed = import_module("shap").__version__
    if np.lib.NumpyVersion(installed) < _FIRST_SHAP_WITH_SUBSETS:
        raise NotSupportedError(
            f"This model splits on categories, which SHAP reads from version "
            f"{_FIRST_SHAP_WITH_SUBSETS} on. Version {installed} is installed."
        )


def to_shap(model: Additive, has_classes: bool) -> dict[str, Any]:
    n_outputs, trees = len(model.offset), []
    for number, tree in enumerate(model.trees()):
        thresholds, kinds = tree.threshold.copy(), np.zeros(tree.node_count, np.int32)
        for node, codes in tree.left_categories.items():
            mask = sum(
                2.0 ** (code - 1) for code in _whole_codes(codes, _LARGEST_SHAP_CODE, "SHAP")
            )
            thresholds[node], kinds[node] = mask, 1
        turn = np.eye(n_outputs)[number % n_outputs] if model.takes_turns else 1
        trees.append(
            {
                "children_left": tree.children_left,
                "children_right": tree.children_right,
                "children_default": np.where(
                    tree.missing_go_to_left, tree.children_left, tree.children_right
                ),
                "features": tree.feature,
                "thresholds": thresholds,
                "threshold_types": kinds,
                "values": tree.value * turn,
                "node_sample_weight": tree.weighted_n_node_samples,
            }
        )
    if any(tree["threshold_types"].any() for tree in trees):
        _check_shap_reads_subsets()
    is_logistic = model.link == "sigmoid"
    return {
        "trees": trees,
        "base_offset": model.offset if n_outputs > 1 else float(model.offset[0]),
        "tree_output": "log_odds"
        if is_logistic
        else "probability"
        if has_classes and model.link == "identity"
        else "raw_value",
        "objective": "binary_crossentropy" if is_logistic else "squared_error",
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
    }
