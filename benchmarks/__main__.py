"""Every row that has a target, then the sweep, then growth. Arguments go to the first."""

from benchmarks import growth, sweep, targets

if __name__ == "__main__":
    targets.main()
    sweep.main([])
    growth.main()
