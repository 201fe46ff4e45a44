"""Ridge and least squares: direct solvers, conjugate gradients, and leave-one-out."""
