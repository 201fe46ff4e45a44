"""Every GPU kernel compiles, with the types that real jobs launch it with. It needs no GPU."""

import ast
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpuselect as gs
from gpuselect.backend import cuda_jit


def kernels_named_in_launches():
    names = {"_find_bins"}  # which both devices run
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
    X[:, 1], y = np.arange(80) % 4, np.arange(80) % 3
    for model in (
        gs.ExtraTreesClassifier(1, max_leaf_nodes=3, categorical_features=[1]),
        gs.AdaBoostClassifier(n_estimators=1),
        gs.HistGradientBoostingClassifier(max_iter=1, max_depth=1),
    ):
        model.fit(emulated_gpu.put(X), y).predict(emulated_gpu.put(X))
    gs.Lasso(0.1).fit(emulated_gpu.put(X), X[:, 0])
    return emulated_gpu.launches


def test_the_compiled_jobs_launch_every_kernel(launches):
    assert {kernel.__name__ for kernel, _ in launches} == kernels_named_in_launches()


@pytest.mark.filterwarnings("ignore:CUDA path could not be detected")
def test_every_kernel_compiles_to_unfused_float64_arithmetic(launches, monkeypatch):
    compiler = pytest.importorskip("cupy.cuda.compiler", reason="needs the nvrtc extra")

    class Compiled(Exception):
        pass

    class Unloaded:
        """Stops at the one step that needs a driver."""

        def load(self, binary):
            raise Compiled(binary)

        def _set_mapping(self, _):
            pass

    def type_of(value):
        if isinstance(value, np.generic):
            return value.dtype
        return value.dtype, value.ndim, value.flags.c_contiguous, True

    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
    monkeypatch.setattr(compiler, "_get_arch", lambda: "90")
    monkeypatch.setattr(compiler, "function", SimpleNamespace(Module=Unloaded))
    # A real architecture runs the assembler, which also checks the size of shared memory.
    target = "-arch=sm_90", "ptx"
    monkeypatch.setattr(compiler, "_get_arch_for_options_for_nvrtc", lambda _: target)
    for kernel, signature in {(k, tuple(map(type_of, arguments))) for k, arguments in launches}:
        with pytest.raises(Compiled) as compiled:
            cuda_jit.compile_kernel.__wrapped__(kernel, signature, 0)
        (ptx,) = compiled.value.args
        assert f".entry {kernel.__name__}(".encode() in ptx
        assert b"__assertfail" not in ptx, kernel.__name__
        # The assembler may fuse any operation that has no explicit rounding, such as "mul.rn.f64".
        assert not re.search(rb"fma\.|(add|sub|mul)\.f64", ptx), kernel.__name__
        assert not re.search(rb"(add|sub|mul|div)\S*\.f32", ptx), kernel.__name__
