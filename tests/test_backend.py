"""Device choice, threads, memory settings and the CPU compiler."""

import importlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import gpuselect as gs
from gpuselect.backend import memory
from gpuselect.backend.cpu_jit import source_digest
from gpuselect.backend.device import CPU
from gpuselect.backend.placement import choose_device
from gpuselect.backend.threads import count_threads
from tests.samples import linear_problem

X, Y = linear_problem(np.random.default_rng(0), 20, 2)


def test_importing_and_a_small_ridge_touch_neither_cuda_nor_the_compiler():
    script = (
        "import sys; from gpuselect import *\n"
        "Ridge().fit([[0], [1]], [0, 1])\n"
        "assert not {'cupy', 'numba', 'duckdb', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_auto_keeps_gpu_data_there_and_moves_only_long_jobs(emulated_gpu):
    assert choose_device("auto", emulated_gpu.put(X)) is emulated_gpu
    assert choose_device("auto", X, cpu_seconds=0.01) is CPU
    assert choose_device("auto", X, cpu_seconds=60) is emulated_gpu
    assert choose_device("auto", np.broadcast_to(0.0, (10**6, 10**6)), cpu_seconds=60) is CPU


@pytest.mark.parametrize("estimator", [gs.Ridge, gs.DecisionTreeRegressor])
def test_an_explicit_device_moves_the_data_and_predictions_come_back(gpu_backend, estimator):
    on_gpu, on_cpu = (
        estimator(device="cuda", random_state=0).fit(X, Y),
        estimator(device="cpu", random_state=0).fit(gpu_backend.put(X), Y),
    )
    assert (on_gpu.device_, on_cpu.device_) == (gpu_backend.device.name, "cpu")
    assert isinstance(on_gpu.predict(X), np.ndarray)
    np.testing.assert_allclose(on_gpu.predict(X), gpu_backend.predict(on_cpu, X))


def test_the_environment_overrides_only_auto(emulated_gpu, monkeypatch):
    monkeypatch.setenv("GPUSELECT_DEVICE", "cuda")
    assert gs.Ridge().fit(X, Y).device_ == "cuda:0"
    assert gs.Ridge(device="cpu").fit(X, Y).device_ == "cpu"
    assert gs.GridSearchCV(gs.Ridge(), {}, device="cpu").fit(X, Y).best_estimator_.device_ == "cpu"
    monkeypatch.setenv("GPUSELECT_DEVICE", "tpu")
    with pytest.raises(ValueError, match="GPUSELECT_DEVICE"):
        gs.Ridge().fit(X, Y)


def cupy_with(count_devices):
    runtime = SimpleNamespace(getDeviceCount=count_devices)
    return SimpleNamespace(ndarray=(), cuda=SimpleNamespace(runtime=runtime))


def test_without_a_driver_auto_is_the_cpu_and_cuda_says_why(monkeypatch):
    def no_driver():
        raise RuntimeError("driver is missing")

    monkeypatch.setitem(sys.modules, "cupy", cupy_with(no_driver))
    assert choose_device("auto", X, cpu_seconds=60) is CPU
    with pytest.raises(gs.DeviceError, match="driver is missing"):
        choose_device("cuda", X)
    monkeypatch.setitem(sys.modules, "cupy", cupy_with(lambda: 1))
    with pytest.raises(gs.DeviceError, match="no GPU cuda:3: this machine has 1"):
        choose_device("cuda:3", X)


@pytest.mark.parametrize("backend_name", ["threading", "loky"])
def test_a_joblib_worker_takes_only_its_share_of_the_cores(backend_name, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = joblib.cpu_count()
    assert (count_threads(None), count_threads(-1), count_threads(3)) == (cores, cores, 3)
    shares = joblib.Parallel(2, backend=backend_name)(
        joblib.delayed(count_threads)(None) for _ in "ab"
    )
    assert max(shares) <= max(cores // 2, 1)


def test_fits_from_several_threads_agree_and_restore_blas():
    features, y = linear_problem(np.random.default_rng(0), 30_000, 20)
    before = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: gs.Ridge().fit(features, y).coef_, range(12)))
    assert_array_equal(fits, [fits[0]] * 12)
    assert [library["num_threads"] for library in threadpool_info()] == before


@pytest.mark.parametrize(
    ("text", "size"), [("4096", 4096), ("1.5 kb", 1536), ("2GiB", 2**31), ("3M", 3 * 2**20)]
)
def test_memory_sizes(text, size, monkeypatch):
    monkeypatch.setenv("GPUSELECT_MEMORY", text)
    assert memory.memory_cap() == size
    monkeypatch.setenv("GPUSELECT_MEMORY", f"-{text}")
    with pytest.raises(ValueError, match="GPUSELECT_MEMORY"):
        memory.memory_cap()


def test_a_containers_limit_bounds_the_free_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    (tmp_path / "memory.max").write_text("1000\n")
    assert memory._free_host_memory(-1) == 0
    (tmp_path / "memory.max").write_text("max\n")
    assert memory._free_host_memory(-2) > 0


def test_the_cache_key_of_a_kernel_follows_rules_in_other_modules(tmp_path, monkeypatch):
    (tmp_path / "a_rule.py").write_text("def rule(x):\n    return x + 1\n")
    (tmp_path / "a_kernel.py").write_text(
        "from a_rule import rule\ndef kernel(x):\n    return rule(x)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    kernel = importlib.import_module("a_kernel").kernel
    before = source_digest(kernel)
    assert source_digest(kernel) == before
    (tmp_path / "a_rule.py").write_text("def rule(x):\n    return x + 2\n")
    assert source_digest(kernel) != before


def test_show_config_names_versions_and_devices(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    gs.show_config()
    text = capsys.readouterr().out
    assert np.__version__ in text
    assert f"{count_threads(None)} threads" in text
    assert "none. A GPU needs CuPy" in text
