"""Devices, memory, threads, input checks, random keys and the two kernel compilers."""
