"""The steps as a CPU kernel takes them, on one lane's `Tables`, wherever the rows are."""

from gpuselect.trees.stepwise.steps import choose_and_pick, search_feature
from gpuselect.trees.stepwise.tables import FIRST_NEW, N_NODES, Tables


def search_new_nodes(tables: Tables, first_feature: int, stop_feature: int) -> None:
    plan = tables.plan
    for feature in range(first_feature, stop_feature):
        for new in range(plan[N_NODES] - plan[FIRST_NEW]):
            tables.scores[new, feature] = search_feature(
                plan[FIRST_NEW] + new, feature, plan, tables.recipe, tables.logs, tables.kinds,
                tables.n_bins, tables.nodes, tables.marks, tables.tallies,
                tables.listed[new, feature], tables.options[new, feature],
            )  # fmt: skip


def split_best_leaves(tables: Tables) -> None:
    choose_and_pick(
        tables.plan, tables.recipe, tables.kinds, tables.n_bins, tables.nodes, tables.marks,
        tables.splits, tables.fills, tables.tallies, tables.scores, tables.options,
        tables.feature_order,
    )  # fmt: skip
