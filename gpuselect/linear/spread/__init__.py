"""Linear models of rows in partitions, which return sums for the usual solvers."""
