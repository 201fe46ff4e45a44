"""What a search shared, what it looped over, and where it ran."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    device: str
    """Such as "cpu" or "cuda:0". A loop lists every device that its learners used."""
    batched: bool
    n_candidates: int
    n_splits: int
    n_fits: int
    """The fits that were run, without the refit. A loop runs candidates x splits."""
    shared: tuple[str, ...]
    looped: tuple[str, ...]

    def __str__(self) -> str:
        headline = (
            f"{self.n_candidates} candidates x {self.n_splits} splits "
            f"from {self.n_fits} fits on {self.device}"
        )
        lines = [f"  shared: {item}" for item in self.shared]
        return "\n".join([headline, *lines, *(f"  looped: {item}" for item in self.looped)])
