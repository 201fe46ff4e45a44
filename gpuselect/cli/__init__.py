"""The `gpuselect` command."""
