"""Time every learner through each way in, on inputs that nothing was tuned to, beside the peers."""

import argparse
import statistics
import warnings
from time import perf_counter
from typing import NamedTuple

from sklearn import model_selection
from sklearn.base import clone

import gpuselect
from benchmarks import sweep_cases as cases

_SECONDS_A_SIDE = 0.1
_SECONDS_NEEDING_NO_WARM_UP = 1.0


class Result(NamedTuple):
    ratio: float
    """The fastest peer's time over ours."""
    over_scikit_learn: float
    line: str


def seconds_of(run, is_ours):
    """The median of as many runs as fill a tenth of a second, after one that warms up."""

    def once():
        start = perf_counter()
        run()
        return perf_counter() - start

    first = once()
    if first > _SECONDS_NEEDING_NO_WARM_UP and not is_ours:
        return first
    times = [once()]
    while sum(times) < _SECONDS_A_SIDE:
        times.append(once())
    return statistics.median(times)


def time_case(name, shape_name, way):
    shape = cases.SHAPES[shape_name]
    ours, peers = cases.ours_and_peers(name, shape)
    X, y = cases.table_for(shape, ours)
    seconds = seconds_of(cases.WAYS[way](clone(ours), X, y, gpuselect), True)
    theirs = {
        library: seconds_of(cases.WAYS[way](clone(peer), X, y, model_selection), False)
        for library, peer in peers.items()
    }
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
