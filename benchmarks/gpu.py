"""Everything that needs a GPU, most important first: the tests, a profile and the timed rows.

Arguments go to `benchmarks.targets`, so `forest-fit --repeats 1` shortens the last part.
"""

import subprocess
import sys
from importlib import import_module

import gpuselect
from benchmarks import targets
from benchmarks.gpu_profile import profile
from gpuselect.backend.gpu import open_gpu


def main():
    sys.stdout.reconfigure(line_buffering=True)
    gpuselect.show_config()
    try:
        device = open_gpu(None)  # without one, every test would be skipped and seem to pass
    except gpuselect.DeviceError as error:
        sys.exit(str(error))
    # A CUDA image may lack Polars, without which a few test files cannot be imported.
    options = ["-m", "gpu", "-q", "--tb=short", "--continue-on-collection-errors"]
    tests = subprocess.run([sys.executable, "-m", "pytest", *options])
    profile(device)
    import_module("cupy").get_default_memory_pool().free_all_blocks()
    targets.main(["--device", "cuda", *sys.argv[1:]])
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
