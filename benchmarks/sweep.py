"""Time every learner through each way in, on inputs that nothing was tuned to, beside the peers."""

import argparse
import statistics
import warnings
from typing import NamedTuple

from sklearn import model_selection
from sklearn.base import clone

import gpuselect
from benchmarks import sweep_cases as cases
from benchmarks.measure import time_once

_SECONDS_A_CASE, _SECONDS_A_TURN = 0.4, 0.1
_SECONDS_NEEDING_NO_WARM_UP = 1.0


class Result(NamedTuple):
    ratio: float
    """The fastest peer's time over ours."""
    over_scikit_learn: float
    line: str


def seconds_of(ours, *theirs):
    """Medians after a warm-up.

    The sides take turns, so that a slow spell falls on them all. A turn is many calls if they are
    short, because one side's BLAS threads go on spinning into the start of the next side's turn.
    """
    ours()
    warm_ups = [[time_once(run)[0]] for run in theirs]
    slow = [first[0] > _SECONDS_NEEDING_NO_WARM_UP for first in warm_ups]
    times = [[], *(first * is_slow for first, is_slow in zip(warm_ups, slow, strict=True))]
    while not all(times) or sum(map(sum, times)) < _SECONDS_A_CASE:
        for run, is_slow, seconds in zip([ours, *theirs], [False, *slow], times, strict=True):
            seconds += [] if is_slow else _take_turn(run)
    return list(map(statistics.median, times))


def _take_turn(run):
    seconds, spent = [], 0.0
    while spent < _SECONDS_A_TURN:
        seconds.append(time_once(run)[0])
        spent += seconds[-1]
    return seconds


def time_case(name, shape_name, way):
    shape = cases.SHAPES[shape_name]
    ours, peers = cases.ours_and_peers(name, shape)
    X, y = cases.table_for(shape, ours)
    seconds, *others = seconds_of(
        cases.WAYS[way](clone(ours), X, y, gpuselect),
        *(cases.WAYS[way](clone(peer), X, y, model_selection) for peer in peers.values()),
    )
    theirs = dict(zip(peers, others, strict=True))
    fastest = min(theirs, key=theirs.get)
    ratio = theirs[fastest] / seconds
    line = f"{name:<31}{shape_name:<9}{way:<18}{1000 * seconds:10.2f} ms{ratio:8.2f}x {fastest}"
    return Result(ratio, theirs["scikit-learn"] / seconds, line)


def sweep(learners, shapes, ways):
    for shape in shapes:
        for name in filter(lambda name: cases.suits(name, shape), learners):
            for way in cases.ways_for(name, shape):
                if way in ways:
                    yield time_case(name, shape, way)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    for option, known in (
        ("learners", cases.LEARNERS),
        ("shapes", cases.SHAPES),
        ("ways", cases.WAYS),
    ):
        parser.add_argument(f"--{option}", nargs="+", choices=list(known), default=list(known))
    args, results = parser.parse_args(arguments), []
    warnings.simplefilter("ignore")  # peers stop early on some of these inputs
    for result in sweep(args.learners, args.shapes, args.ways):
        print(result.line, flush=True)
        results.append(result)
    median = statistics.median(result.ratio for result in results)
    n_slower = sum(result.over_scikit_learn < 1 for result in results)
    print(f"\n{len(results)} cases, with a median of {median:.1f}x the fastest peer.")
    print(f"{n_slower} are slower than scikit-learn. The worst ratios:")
    print(*(result.line for result in sorted(results)[:10]), sep="\n")


if __name__ == "__main__":
    main()
