"""What a search needs from a statistical model: quick scores, and corrections to those in doubt."""

from typing import Protocol

from pymc_heckbvs.evidence.surrogate import Surrogate
from pymc_heckbvs.support.arrays import Mask

ROUGH = 0.15  # standard error of a correction, above which its score is called rough


class Evidence(Protocol):
    """Threads call it at the same time."""

    doubtful: set[bytes]  # the scored models whose quick values need a correction
    rough: set[bytes]  # those whose corrected values still fall short of the usual accuracy

    def __init__(self) -> None:
        self.doubtful, self.rough = set(), set()

    def quick_log_marginal(self, model: Mask) -> float:
        """Return minus infinity for a singular model and NaN for one that cannot be scored."""

    def correction(self, model: Mask) -> float:
        """Return what to add to a doubtful model's quick value."""

    def can_start_from(self, model: Mask) -> bool:
        """Return whether the model has positive probability, without scoring it in full."""

    def surrogate_around(self, model: Mask) -> Surrogate | None:
        """Return a fast approximation that is best near `model`, if there is one."""

    def log_marginal(self, model: Mask) -> float:
        """Return minus infinity for a singular model and NaN for one that cannot be scored."""
        quick = self.quick_log_marginal(model)
        return quick + self.correction(model) if model.tobytes() in self.doubtful else quick
