"""Leave-one-out by a family's closed form, with no list of splits."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Dataset, Family, LeftOut
from gpuselect.learner import Learner
from gpuselect.metrics import Outcome, Truth
from gpuselect.metrics.regression import R2_IS_UNDEFINED
from gpuselect.metrics.single_rows import find_row_metric
from gpuselect.resampling.splits import Split
from gpuselect.search.evaluation import Evaluation
from gpuselect.search.ledger import tolerate

RowMetrics = dict[str, Callable[[Outcome], Array]]


def each_left_out(
    family: Family, learners: Sequence[Learner], use: Callable[[LeftOut], None]
) -> int:
    """`Family.leave_one_out`, and then real fits for the unsound rows. Returns their number."""
    unsound: dict[tuple[int, ...], list[HostArray]] = {}

    def note_and_use(part: LeftOut) -> None:
        if not part.is_sound.all():
            group = tuple(member for members in part.members for member in members)
            unsound.setdefault(group, []).append(part.rows.start + np.flatnonzero(~part.is_sound))
        use(part)

    family.leave_one_out(learners, note_and_use)
    X, everyone = family.data.X, np.arange(len(family.data.y))
    for group, parts in unsound.items():
        rows = np.sort(np.concatenate(parts)).tolist()
        splits = (Split(row, np.delete(everyone, row), np.array([row])) for row in rows)
        for batch in family.fit(splits, [learners[i] for i in group]):
            assert isinstance(batch, Batch)
            row, respond = (
                batch.split.number,
                batch.respond if batch.classes is None else batch.decide,
            )
            outputs = respond(X, batch.split.test, slice(0, len(batch.members)))
            members = [[group[i] for i in model] for model in batch.members]
            use(LeftOut(slice(row, row + 1), members, outputs, np.ones(1, bool)))
    return sum(len(part) for parts in unsound.values() for part in parts)


def row_metrics(evaluation: Evaluation, data: Dataset) -> RowMetrics | None:
    """None if the search wants more than the left-out predictions can tell."""
    if evaluation.options.return_train_score or evaluation.options.return_estimator:
        return None
    metrics = {}
    for scorer in evaluation.task.scorers:
        metric = find_row_metric(scorer.standard_name, data.classes is not None)
        if metric is None:
            return None
        metrics[scorer.name] = metric
    return metrics


def score_left_out(
    evaluation: Evaluation,
    family: Family,
    learners: Sequence[Learner],
    candidates: HostArray,
    metrics: RowMetrics,
    weights: Mapping[str, HostArray | None],
) -> int:
    """Fill the ledger. Returns the number of rows that needed real fits."""
    ledger, data, device, start = (
        evaluation.ledger,
        family.data,
        family.resources.device,
        perf_counter(),
    )
    shape = ledger.n_candidates, len(data.y)
    if not device.is_gpu:
        what = f"A score for each of {shape[0]:,} candidates and {shape[1]:,} rows"
        family.resources.require(8 * shape[0] * shape[1] * (len(metrics) + 1), what, "Use RidgeCV.")
    tables = {name: np.empty(shape) for name in metrics}
    known = None if data.classes is None else np.arange(len(data.classes))

    def score(part: LeftOut) -> None:
        truth = Truth(device, data.y[part.rows], None, data.classes, known)
        outcome, repeats = Outcome(truth, lambda: part.outputs), list(map(len, part.members))
        index = candidates[np.concatenate(part.members)]
        for name, metric in metrics.items():
            scores = device.to_host(metric(outcome))
            tables[name][index, part.rows] = (
                np.repeat(scores, repeats, 0) if max(repeats) > 1 else scores
            )

    n_refitted = each_left_out(family, learners, score)
    for name, table in tables.items():
        for candidate in set(range(shape[0])) - set(candidates.tolist()):
            table[candidate] = ledger.error_score
        if (of_rows := weights[name]) is not None and not of_rows.all():
            error = tolerate(ValueError("A test row has no weight."), ledger.error_score)
            table[:, of_rows == 0] = ledger.error_score
            ledger.score_errors[error] += shape[0] * int(np.count_nonzero(of_rows == 0))
        ledger.record_table(f"test_{name}", table)
    seconds = (perf_counter() - start) / (shape[0] * shape[1])
    ledger.record_table("fit_time", np.broadcast_to(seconds, shape))
    ledger.record_table("score_time", np.broadcast_to(0.0, shape))
    if any(scorer.standard_name == "r2" for scorer in evaluation.task.scorers):
        warnings.warn(R2_IS_UNDEFINED, UndefinedMetricWarning, stacklevel=4)
    return n_refitted
