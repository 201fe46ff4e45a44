"""Running units on several GPUs, or on the cluster that joblib is set to use."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from gpuselect.backend.clusters import active_cluster
from gpuselect.backend.threads import run_on_threads
from gpuselect.search.units import Job, cut_into_units

if TYPE_CHECKING:
    from gpuselect.search.evaluation import Evaluation


def run_on_cluster(evaluation: "Evaluation", report: Callable[[], None]) -> str | None:
    """Returns the cluster in words, or None if there is none and nothing was run."""
    cluster = active_cluster(evaluation.options.n_jobs)
    if cluster is None:
        return None
    if len(evaluation.task.devices) > 1:
        raise ValueError(
            'On a cluster, start a worker for each GPU and pass device="cuda"; '
            f"got {list(evaluation.task.devices)}."
        )
    job = Job.of(evaluation, evaluation.task.on_host())
    units = cut_into_units(evaluation, cluster.n_slots)
    with cluster.map(Job.run, job, units) as results:
        for candidates, ledger in results:
            evaluation.ledger.merge(ledger, candidates)
            report()
    return cluster.name


def run_on_gpus(evaluation: "Evaluation", report: Callable[[], None]) -> None:
    """A thread for each GPU, which takes the next unit when it is free."""
    names, lock = evaluation.task.devices, threading.Lock()
    units = cut_into_units(evaluation, len(names))
    firsts = [next(units, None) for _ in names]
    job = Job.of(evaluation, evaluation.task)

    def serve(rank: int) -> None:
        if (unit := firsts[rank]) is None:
            return
        task = replace(job.task, device=names[rank], devices=())
        own = replace(job, task=task, data=evaluation.data_on(names[rank]))
        while unit is not None:
            candidates, ledger = own.run(unit)
            with lock:
                evaluation.ledger.merge(ledger, candidates)
                report()
                unit = next(units, None)

    run_on_threads(serve, range(len(names)), len(names))
