"""Print each row that has a speed target: time, peak memory and score, beside the peers."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from unittest import mock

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
from gpuselect import DeviceError
from gpuselect.backend.gpu import count_gpus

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


def in_new_process(function, *arguments):
    """So that one side's memory and idle threads do not count against the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_row(device, row, source, repeats):
    print(row if device == "cpu" else f"{row} on a GPU, from {source} arrays", flush=True)
    ours = None
    for index, side in enumerate(rows_for(device)[row]):
        if source == "CuPy" and not side.on_gpu:
            continue
        if find_spec(side.needs) is None:
            print(f"  {side.name:<22}skipped: {side.needs} is not installed")
            continue
        try:
            result = in_new_process(measure_side, device, row, index, source, repeats)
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


def print_gpu_rows(rows, repeats):
    try:
        in_new_process(count_gpus)
    except DeviceError as error:
        print(f"Skipped on a GPU: {', '.join(rows)}.\n  {error}", flush=True)
        return
    with mock.patch.dict(os.environ, SCIPY_ARRAY_API="1"):  # scikit-learn needs it to run on CuPy
        for row, source in product(rows, ["host", "CuPy"]):
            print_row("cuda", row, source, repeats)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="all of them by default")
    parser.add_argument("--device", choices=["cpu", "cuda", "both"], default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tables", help="the folder of public tables, which adds rows on them")
    args = parser.parse_args(arguments)
    if args.tables:
        os.environ[data.FOLDER] = args.tables
    on_cpu, on_gpu = (rows_for(d) if args.device in (d, "both") else {} for d in ("cpu", "cuda"))
    for row in set(args.rows) - set(on_cpu | on_gpu):
        parser.error(f"{row} is not one of {', '.join(on_cpu | on_gpu)}")
    for row in filter(on_cpu.__contains__, args.rows or on_cpu):
        if row in linear_rows.ON_TABLES and data.FOLDER not in os.environ:
            print(f"{row}: skipped, since it needs --tables", flush=True)
        else:
            print_row("cpu", row, "host", args.repeats)
    if rows := [row for row in args.rows or on_gpu if row in on_gpu]:
        print_gpu_rows(rows, args.repeats)


if __name__ == "__main__":
    main()
