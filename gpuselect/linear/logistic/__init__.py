"""Logistic regression: warm-started paths of Newton steps."""
