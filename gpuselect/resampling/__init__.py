"""Splits and bootstrap draws, as arrays."""
