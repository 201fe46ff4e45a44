"""Rows that are never gathered: Dask collections, and arrays read a chunk at a time."""
