"""A public name is imported when it is first used, so that `gpuselect --help` answers at once."""


class OwnModules:
    def __contains__(self, name: str) -> bool:
        return name.startswith("gpuselect.")
