"""Splits x candidates -> batches -> results."""
