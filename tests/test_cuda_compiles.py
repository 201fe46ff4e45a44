"""Every GPU kernel compiles, with the types that real jobs launch it with. It needs no GPU."""

import ast
from pathlib import Path

import numpy as np
import pytest

import gpuselect as gs
from gpuselect.backend import cuda_jit


def kernels_named_in_launches():
    names = set()
    for path in Path(gs.__file__).parent.rglob("*.py"):
        for node in (
            ast.walk(ast.parse(path.read_text()))
            if "cuda" in str(path.relative_to(path.parents[1]))
            else ()
        ):
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("device.launch"):
                names.add(ast.unparse(node.args[0]).split(".")[-1])
    return names


@pytest.fixture
def launches(emulated_gpu):
    X = np.random.default_rng(0).normal(size=(80, 2))
    for n_classes, dtype in ((2, np.float32), (3, np.float64)):
        forest = gs.RandomForestClassifier(1, bootstrap=n_classes == 3, random_state=0)
        search = gs.GridSearchCV(forest, {"max_depth": [1, 3]}, cv=2)
        search.fit(emulated_gpu.put(X.astype(dtype)), np.arange(80) % n_classes)
    return emulated_gpu.launches


def test_the_compiled_jobs_launch_every_kernel(launches):
    assert {kernel.__name__ for kernel, _ in launches} == kernels_named_in_launches()


@pytest.mark.filterwarnings("ignore:CUDA path could not be detected")
def test_every_kernel_compiles_without_fused_multiply_adds(launches, monkeypatch):
    compiler = pytest.importorskip("cupy.cuda.compiler", reason="needs the nvrtc extra")
    from cupyx.jit._cuda_types import CArray, Scalar

    built = []

    class Unloaded:
        """Takes the place of the step that needs a driver, after CuPy has added its headers."""

        def __init__(self, source, options, *_, **__):
            cubin, _ = compiler.compile_using_nvrtc(source, options, arch="90")
            built.append((cubin, options))

        def get_function(self, name):
            assert name.encode() in built[-1][0]

    def type_of(value):
        if isinstance(value, np.generic):
            return Scalar(value.dtype)
        return CArray(value.dtype, value.ndim, value.flags.c_contiguous, True)

    monkeypatch.setattr(compiler, "_compile_module_with_cache", Unloaded)
    signatures = {(kernel, tuple(map(type_of, arguments))) for kernel, arguments in launches}
    for kernel, signature in signatures:
        cuda_jit.compile_kernel.__wrapped__(kernel, signature, 0)
    assert len(built) == len(signatures)
    assert all("--fmad=false" in options for _, options in built)
