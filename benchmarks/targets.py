"""Print each row that has a speed target: time, peak memory and score, beside the peers."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec

from benchmarks import (
    boosting_rows,
    bootstrap_rows,
    data,
    forest_rows,
    linear_rows,
    start_rows,
    table_rows,
)
from benchmarks.measure import measure

FAMILIES = forest_rows, linear_rows, boosting_rows, bootstrap_rows, start_rows, table_rows


def rows_for(device):
    tables = [module.cpu_rows() if device == "cpu" else module.gpu_rows() for module in FAMILIES]
    return {row: sides for table in tables for row, sides in table.items()}


def measure_side(device, row, index, source, repeats):
    side = rows_for(device)[row][index]
    place = import_module("cupy").asarray if source == "CuPy" else lambda array: array
    try:
        return measure(side.prepare(place), side.on_gpu, repeats)
    finally:
        for worker in multiprocessing.active_children():
            worker.terminate()  # or this process waits five minutes for joblib's idle workers


def in_new_process(*arguments):
    """So that one side's memory and idle threads do not count against the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure_side, *arguments).result()


def print_row(device, row, source, repeats):
    print(f"{row}, from {source} arrays", flush=True)
    ours = None
    for index, side in enumerate(rows_for(device)[row]):
        if source == "CuPy" and not side.on_gpu:
            continue
        if find_spec(side.needs) is None:
            print(f"  {side.name:<22}skipped: {side.needs} is not installed")
            continue
        try:
            result = in_new_process(device, row, index, source, repeats)
        except Exception as error:
            if ours is None:
                raise
            print(f"  {side.name:<22}failed: {error!r}")
            continue
        line = f"  {side.name:<22}{result.seconds:9.3f} s{result.peak_bytes / 2**20:7.0f} MB"
        line += f"   score {result.score:.4f}"
        if ours:
            ratio = result.seconds / ours.seconds
            line += f"   {ratio:.{1 + (ratio < 1)}f}x"
            if side.target:
                verdict = "met" if ratio >= side.target else "MISSED"
                line += f" (target {side.target:.3g}x: {verdict})"
        if result.scale != 1:
            line += f"   timed on 1/{result.scale:g} of the job, and scaled"
        print(line, flush=True)
        ours = ours or result


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="all of them by default")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tables", help="the folder of public tables, which adds rows on them")
    args = parser.parse_args(arguments)
    if args.device == "cuda":
        os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn needs it to run on CuPy
    if args.tables:
        os.environ[data.FOLDER] = args.tables
    known = rows_for(args.device)
    for row in set(args.rows) - set(known):
        parser.error(f"{row} is not one of {', '.join(known)}")
    for row in args.rows or known:
        for source in ("host", "CuPy") if args.device == "cuda" else ("host",):
            print_row(args.device, row, source, args.repeats)


if __name__ == "__main__":
    main()
