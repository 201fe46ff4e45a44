"""Saved models: a description in JSON and arrays in NumPy's format, in a zip archive."""
