"""Lasso and elastic net: warm-started paths of coordinate descent."""
