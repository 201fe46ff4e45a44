"""Benchmarks beside the peers. Run them from the top of the repository."""
