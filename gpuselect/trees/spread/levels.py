"""Trees that grow level by level, all in the same passes."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend import progress
from gpuselect.backend.itemwise import on_cpu
from gpuselect.backend.partitions import Parts, each, keep
from gpuselect.backend.random import draw_keys
from gpuselect.backend.types import HostArray
from gpuselect.trees import records, rules
from gpuselect.trees.planting import Bins
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.spread import choosing, passes
from gpuselect.trees.spread.choosing import Choices, Nodes
from gpuselect.trees.spread.passes import Ground, Request
from gpuselect.trees.spread.rows import NEXT
from gpuselect.trees.tallies import FEATURE, LEFT_MASS

_MOST_BYTES_IN_A_PASS = 2**28
_BYTES_PER_VIEW = 96


class Plot(NamedTuple):
    """Trees to grow: a `Planting`, for rows in partitions."""

    ground: Ground
    bins: Bins
    n_bins: HostArray
    kinds: HostArray
    recipe: Recipe
    keys: HostArray
    columns: HostArray
    """The features that each tree has: (trees, features)."""
    n_rows: int
    budget: int


class _Survey(NamedTuple):
    totals: HostArray
    is_pure: HostArray
    target: HostArray
    """The first output of a pure node."""
    ranges: HostArray
    """The lowest and highest bins: (nodes, features, 2). The first feature is the parent's."""


class _Grown(NamedTuple):
    """A level whose splits are chosen. Their thresholds wait for the next level's survey."""

    parents: HostArray
    nodes: Nodes
    choices: Choices
    records: records.NodeRecords


def grow_levels(plot: Plot) -> Iterator[records.NodeRecords]:
    n_trees, recipe = len(plot.keys), plot.recipe
    unbounded, zeros = np.tile([-np.inf, np.inf], (n_trees, 1)), np.zeros(n_trees, np.int64)
    nodes = Nodes(np.arange(n_trees), plot.keys, unbounded, zeros + plot.n_rows, zeros)
    owners, root_weights = each(passes.at_roots, plot.ground.weights), np.empty(n_trees)
    last: _Grown | None = None
    for depth in count():
        level = _Level(plot, nodes, depth, owners, root_weights)
        survey, choices = level.search()
        if last:
            yield _with_splits(plot, last, survey)
        nodes = nodes._replace(n_rows=_count_rows(recipe, survey.totals[:, 0]))
        parents = np.flatnonzero(rules.gains_enough(choices.gain, recipe.min_gain))
        last = _Grown(parents, nodes, choices, _as_leaves(plot, nodes, depth, survey))
        if not len(parents):
            yield last.records
            return
        routes = _routes(plot, level.starts, parents, choices.split)
        owners = keep(passes.route_part, plot.ground.bins, owners, routes)
        nodes = _children(recipe, parents, nodes, choices)
        progress.step()


class _Level:
    def __init__(
        self, plot: Plot, nodes: Nodes, depth: int, owners: Parts, root_weights: HostArray
    ) -> None:
        self._plot, self._nodes, self._depth, self._owners = plot, nodes, depth, owners
        self._root_weights = root_weights
        self.starts = np.searchsorted(nodes.tree, np.arange(len(plot.keys) + 1))
        widest = plot.n_bins.max(initial=0, where=plot.kinds != rules.UNORDERED)
        self._zooms = plot.recipe.is_random or widest > plot.recipe.n_cells
        """Whether a node's cells depend on its range of bins, which costs a pass of its own."""

    def search(self) -> tuple[_Survey, Choices]:
        recipe, n_features = self._plot.recipe, self._plot.columns.shape[1]
        n_drawn = recipe.max_features * (self._depth < recipe.max_depth)
        survey, choices = self._search(np.arange(len(self._nodes.tree)), n_drawn)
        stuck = np.flatnonzero(~choices.found_varying)
        if len(stuck) and n_drawn < n_features:  # all that they drew was constant
            for field, values in zip(choices, self._search(stuck, n_features)[1], strict=True):
                field[stuck] = values
        return survey, choices

    def _search(self, numbers: HostArray, n_drawn: int) -> tuple[_Survey, Choices]:
        """In groups of nodes whose histograms fit the budget."""
        plot, recipe = self._plot, self._plot.recipe
        n_cells = min(max(recipe.n_cells, rules.MOST_CATEGORIES), plot.n_bins.max()) + 1
        n_cells = np.minimum(n_cells, 2 * self._nodes.n_rows[numbers])
        ends = np.cumsum((n_drawn * n_cells + 1) * 8 * (1 + recipe.n_columns))
        ends += np.arange(len(ends)) * (1 + n_drawn) * _BYTES_PER_VIEW
        cuts = np.flatnonzero(np.diff(ends // max(min(plot.budget // 3, _MOST_BYTES_IN_A_PASS), 1)))
        results = [self._search_group(group, n_drawn) for group in np.split(numbers, cuts + 1)]
        surveys, choices = zip(*results, strict=True)
        return _joined(surveys), _joined(choices)

    def _search_group(self, numbers: HostArray, n_drawn: int) -> tuple[_Survey, Choices]:
        plot, recipe, nodes = self._plot, self._plot.recipe, _taken(self._nodes, numbers)
        drawn, n_features = np.empty((len(numbers), n_drawn), np.int64), plot.columns.shape[1]
        on_cpu(choosing.draw_features)(nodes.key, np.arange(n_features), drawn)
        columns, choices = plot.columns[nodes.tree[:, None], drawn], choosing.no_choices(len(drawn))
        watched, survey = nodes.beside[:, None], None
        if self._zooms:
            sums = self._pass(numbers, np.hstack([watched, columns]), None)
            survey, totals = self._read(sums, nodes, 1 + n_drawn), sums.totals
        is_open = self._may_split(nodes, survey)
        if survey and not is_open.any():
            return survey, choices
        table, sizes = self._views(nodes, is_open, drawn, columns, survey)
        views = passes.lay_out(is_open * n_drawn, table, sizes, nodes.n_rows)
        sums = self._pass(numbers, None if survey else watched, views)
        if survey:
            sums = sums._replace(totals=totals)
        else:
            survey = self._read(sums, nodes, 1)
            is_open = self._may_split(nodes, survey)
        on_cpu(choosing.choose_splits)(
            recipe, plot.kinds, n_features, nodes, self._root_weights, is_open, drawn, views, sizes,
            _writable(sums), choosing.make_scratch(recipe, views, sums), choices,
        )  # fmt: skip
        return survey, choices

    def _may_split(self, nodes: Nodes, survey: _Survey | None) -> HostArray:
        recipe = self._plot.recipe
        n_rows: Any = _count_rows(recipe, survey.totals[:, 0]) if survey else nodes.n_rows
        is_open = rules.may_split(n_rows, self._depth, recipe.min_split_rows, recipe.max_depth)
        return np.asarray(is_open & ~survey.is_pure if survey else is_open)

    def _views(
        self,
        nodes: Nodes,
        is_open: HostArray,
        drawn: HostArray,
        columns: HostArray,
        survey: _Survey | None,
    ) -> tuple[HostArray, HostArray]:
        """Their columns, lowest bins and shifts, and their numbers of cells."""
        plot, columns = self._plot, columns[is_open].ravel()
        table, sizes = np.zeros((len(columns), 3), np.int64), plot.n_bins[columns] + 1
        table[:, 0] = columns
        if survey:
            keys, ranges = np.repeat(nodes.key[is_open], drawn.shape[1]), survey.ranges[is_open, 1:]
            on_cpu(choosing.zoom_views)(
                plot.recipe, *plot.bins[2:], plot.kinds, keys, drawn[is_open].ravel(),
                np.ascontiguousarray(ranges).reshape(-1, 2), table, sizes,
            )  # fmt: skip
        return table, sizes

    def _pass(self, numbers: HostArray, *wanted: Any) -> passes.Sums:
        request = Request(self._plot.recipe, self.starts, numbers, *wanted)
        return passes.run_pass(self._plot.ground, self._owners, request)

    def _read(self, sums: passes.Sums, nodes: Nodes, n_watched: int) -> _Survey:
        if self._depth == 0:
            self._root_weights[nodes.tree] = sums.totals[:, 0] >> self._plot.recipe.count_bits
        pairs = sums.peaks.reshape(len(sums.peaks), -1, 2)
        marks, bins = pairs[:, :-n_watched], pairs[:, -n_watched:].astype(np.int64)
        ranges = np.stack([rules.MISSING_BIN - bins[..., 1], bins[..., 0] - 1], axis=-1)
        is_pure = (marks[..., 0] == ~marks[..., 1]).all(axis=1)
        return _Survey(sums.totals, is_pure, marks[:, 0, 0].view(np.float64), ranges)


def _taken(nodes: Nodes, numbers: HostArray) -> Nodes:
    return Nodes(*(field[numbers] for field in nodes))


def _joined(groups: Any) -> Any:
    return type(groups[0])(*map(np.concatenate, zip(*groups, strict=True)))


def _writable(sums: passes.Sums) -> passes.Sums:
    """Numba would compile a kernel again for each mix of arrays that came read-only."""
    return passes.Sums(*(np.require(array, requirements=["C", "W", "A"]) for array in sums))


def _count_rows(recipe: Recipe, masses: HostArray) -> HostArray:
    return masses & ((1 << recipe.count_bits) - 1)


def _as_leaves(plot: Plot, nodes: Nodes, depth: int, survey: _Survey) -> records.NodeRecords:
    """The rules that it calls are arithmetic, so they take a whole level at once."""
    recipe, size = plot.recipe, len(nodes.tree)
    facts = np.zeros((records.N_FACTS, size), np.int32)
    figures = np.zeros((records.N_FIGURES, size))
    subsets = np.zeros((rules.SUBSET_WORDS * (rules.UNORDERED in plot.kinds), size), np.int64)
    everyone: Any = slice(None)
    sums: Any = survey.totals[:, 1:]
    weights: Any = survey.totals[:, :1] >> recipe.count_bits
    weight = weights[:, 0] * recipe.weight_unit
    records.record_node(facts, figures, everyone, nodes.tree, depth, nodes.n_rows, weight)
    means: Any = rules.node_mean(weights, sums, recipe.centre, recipe.target_scale)
    figures[records.VALUE] = np.where(survey.is_pure, survey.target, means[:, 0])
    has_share = ((sums > 0) & (recipe.criterion >= rules.GINI)) | rules.has_outputs(
        recipe.criterion
    )
    facts[records.N_SHARES] = has_share.sum(axis=1)
    classes = np.nonzero(has_share)[1].astype(np.int32)
    return records.NodeRecords(facts, figures, classes, means[has_share], subsets)


def _with_splits(plot: Plot, level: _Grown, children: _Survey) -> records.NodeRecords:
    facts, figures, _, _, subsets = level.records
    on_cpu(choosing.record_splits)(
        plot.recipe, plot.bins.edges, plot.bins.first_edge[plot.columns], plot.kinds, level.parents,
        level.nodes, level.choices, children.ranges[:, 0].copy(), facts, figures, subsets,
    )  # fmt: skip
    return level.records


def _routes(
    plot: Plot, starts: HostArray, parents: HostArray, splits: HostArray
) -> list[HostArray]:
    """For each tree, from the nodes of one level to those of the next."""
    table, firsts = passes.as_routes(splits, plot.kinds), np.searchsorted(parents, starts)
    left = 2 * (np.arange(len(parents)) - np.repeat(firsts[:-1], np.diff(firsts))) + 1
    table[parents, NEXT], table[parents, NEXT + 1] = -left, -left - 1
    return [table[start:stop] for start, stop in pairwise(starts)]


def _children(recipe: Recipe, parents: HostArray, nodes: Nodes, choices: Choices) -> Nodes:
    splits = choices.split[parents]
    n_left = _count_rows(recipe, splits[:, LEFT_MASS])
    return Nodes(
        np.repeat(nodes.tree[parents], 2),
        draw_keys(nodes.key[parents, None], np.arange(2)).ravel(),
        choices.bounds_below[parents].reshape(-1, 2),
        np.column_stack([n_left, nodes.n_rows[parents] - n_left]).ravel(),
        np.repeat(splits[:, FEATURE], 2),
    )
