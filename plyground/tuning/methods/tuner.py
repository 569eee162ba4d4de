"""The ask-and-tell protocol of every tuning method."""

from collections.abc import Sequence
from typing import Any

from plyground.runs.records.tuning import Weights


def rounded(weights: Any) -> Weights:
    """To six digits, so that the spec which is printed is exactly the one that played."""
    return tuple(float(f"{weight:.6g}") + 0.0 for weight in weights)


class Tuner:
    """Proposes a generation of candidates, and hears how they did.

    What it proposes depends only on its config and on what it was told, so a run resumes by
    telling it the stored results again.
    """

    def ask(self) -> list[Weights]:
        """The next generation. Empty when there is nothing more to try."""
        raise NotImplementedError

    def tell(self, means: Sequence[float]) -> None:
        """The mean objective of each candidate that `ask` last gave. Higher is better."""
        raise NotImplementedError

    def favourite(self) -> Weights | None:
        """Its choice of winner, or None for the candidate that had the best mean."""
        return None
