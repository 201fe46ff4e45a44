"""Whether one model really beats another: scores on the same splits, tests, and their table."""
