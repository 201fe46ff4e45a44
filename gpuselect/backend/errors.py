"""Errors that are particular to gpuselect."""


class NotSupportedError(ValueError, NotImplementedError):
    """A parameter value or a kind of input that scikit-learn takes and gpuselect does not."""


class DeviceError(RuntimeError):
    """The device that was asked for cannot be used."""


class ModelFileError(ValueError):
    """A file cannot be opened as a saved model."""
