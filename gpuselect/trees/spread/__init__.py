"""Trees over rows that stay in their partitions.

Each partition is binned once. A pass sends its rows to their nodes and sums their histograms, and
the splits are chosen here from the sum of those. Bins, draws, scores and records are the in-memory
engine's, and sums are integers, so the trees are the same.
"""
