"""The steps as a CPU kernel takes them, on one lane's `Tables`, wherever the rows are."""

from gpuselect.trees.recipes import MAX_FEATURES, setting
from gpuselect.trees.rules import NO_SPLIT
from gpuselect.trees.stepwise.steps import choose_and_pick, search_feature
from gpuselect.trees.stepwise.tables import FIRST_NEW, N_NODES, Tables


def search_new_nodes(tables: Tables, first_own: int, first_feature: int, stop_feature: int) -> None:
    """This thread has already searched the features from `first_own` on."""
    plan, takes_all = tables.plan, setting(tables.recipe, MAX_FEATURES) == len(tables.kinds)
    for feature in range(first_feature, stop_feature):
        for new in range(plan[N_NODES] - plan[FIRST_NEW]):
            has_rival = takes_all & (feature > first_own)
            tables.scores[new, feature] = search_feature(
                plan[FIRST_NEW] + new, feature, plan, tables.recipe, tables.logs, tables.kinds,
                tables.n_bins, tables.nodes, tables.marks, tables.tallies,
                tables.listed[new, feature], tables.options[new, feature],
                tables.scores[new, feature - 1] if has_rival else NO_SPLIT,
            )  # fmt: skip


def split_best_leaves(tables: Tables) -> None:
    choose_and_pick(
        tables.plan, tables.recipe, tables.kinds, tables.n_bins, tables.nodes, tables.marks,
        tables.splits, tables.fills, tables.tallies, tables.scores, tables.options,
        tables.feature_order,
    )  # fmt: skip
