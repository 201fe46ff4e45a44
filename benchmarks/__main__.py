"""Every row that has a target, on the CPU and on a GPU, then the sweep, then growth."""

import sys

from benchmarks import growth, sweep, targets

if __name__ == "__main__":
    targets.main(["--device", "both", *sys.argv[1:]])
    sweep.main([])
    growth.main()
