"""Trees and forests over partitions, alone or in a search."""

from dataclasses import dataclass
from typing import Any

from gpuselect.backend import progress
from gpuselect.backend.partitions import DaskParts
from gpuselect.backend.types import Array
from gpuselect.resampling.splits import Split
from gpuselect.rows.dataset import SpreadDataset
from gpuselect.trees.categories import Known
from gpuselect.trees.family import ForestBatch, ForestFamily
from gpuselect.trees.forest import Forest, join
from gpuselect.trees.growing import Stand, require_few_rows, require_room_like
from gpuselect.trees.spread.fold import SpreadFold
from gpuselect.trees.spread.out_of_bag import respond_out_of_bag, set_out_of_bag_score
from gpuselect.trees.spread.training import SpreadTraining

# A row's weight and its nodes on two levels, for each tree. Weights are most often a byte.
_BYTES_PER_ROW_AND_TREE = 8


@dataclass
class SpreadForestBatch(ForestBatch):
    training: SpreadTraining

    def respond_out_of_bag(self, models: slice) -> Array:
        """Only of a local array's chunks, since it gathers a response for each row."""
        responses = respond_out_of_bag(self.training, self.forest, self.views[models])
        return self.training.fold.gathered(responses).swapaxes(0, 1)

    def _score_out_of_bag(self, model: int, estimator: Any) -> None:
        fold = self.training.fold
        responses = respond_out_of_bag(self.training, self.forest, [self.views[model]])
        if isinstance(responses, DaskParts):
            set_out_of_bag_score(estimator, fold, responses)
        else:
            estimator._set_out_of_bag(fold.gathered(responses)[:, 0], fold.gathered(fold.y))


class SpreadForestFamily(ForestFamily):
    data: SpreadDataset
    training_type = SpreadTraining
    batch_type = SpreadForestBatch

    def _fold(self, split: Split, n_trees: int, known: Known | None) -> SpreadFold:
        require_few_rows(len(split.train))
        return SpreadFold(self.resources, self.data, split.train, known)

    def _most_bytes(self, stands: list[Stand]) -> int:
        return self.resources.memory  # one at a time, so that the workers hold one fold's bins

    def _grow_forests(self, forests: list[list[Stand]]) -> list[Forest]:
        return [join([self._grow_stand(s) for s in stands], self.resources) for stands in forests]

    def _grow_stand(self, stand: Stand) -> Forest:
        """As many trees at once as a task has room for."""
        training, parts = stand.training, []
        assert isinstance(training, SpreadTraining)
        fold, bins = training.fold, training.binned().bins.by_row
        size = max(fold.data.task_memory // 2 // (_BYTES_PER_ROW_AND_TREE * fold.largest_part), 1)
        for first in range(0, len(stand.trees), size):
            trees = stand.trees[first : first + size]
            with progress.part(len(trees), min(stand.cut.max_depth, stand.n_rows.bit_length())):
                weights = fold.put(training.weights(trees), bins)
                parts.append(training.grow(trees, stand.cut, weights))
            require_room_like(self.resources, parts[-1], len(stand.trees))
        return join(parts, self.resources)
