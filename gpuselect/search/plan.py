"""What a search shared, what it looped over, and where it ran."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    device: str
    """Such as "cpu" or "cuda:0". Work that was spread or looped lists every device it used."""
    batched: bool
    n_candidates: int
    n_splits: int
    n_fits: int
    """The fits that were run, without the refit. A loop runs candidates x splits."""
    shared: tuple[str, ...]
    looped: tuple[str, ...]
    cluster: str | None = None
    """Such as "4 Dask workers", if the fits ran on one."""
    n_resumed: int = 0
    """Of the candidates x splits, those that a checkpoint had."""

    def __str__(self) -> str:
        headline = (
            f"{self.n_candidates} candidates x {self.n_splits} splits "
            f"from {self.n_fits} fits on {self.device}"
        )
        headline += f", across {self.cluster}" if self.cluster else ""
        lines = [f"  resumed: {self.n_resumed} scores from the checkpoint"] * (self.n_resumed > 0)
        lines += [f"  shared: {item}" for item in self.shared]
        return "\n".join([headline, *lines, *(f"  looped: {item}" for item in self.looped)])
