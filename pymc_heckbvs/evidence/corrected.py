"""A marginal likelihood in two steps: a quick value, and a correction if that is in doubt."""

from abc import ABC, abstractmethod

from pymc_heckbvs.arrays import Mask

ROUGH = 0.15  # standard error of a correction, above which its score is called rough


class CorrectedEvidence(ABC):
    def __init__(self) -> None:
        self.doubtful: set[bytes] = set()
        self.rough: set[bytes] = set()

    @abstractmethod
    def quick_log_marginal(self, model: Mask) -> float: ...

    @abstractmethod
    def correction(self, model: Mask) -> float: ...

    def log_marginal(self, model: Mask) -> float:
        """Return minus infinity for a singular model and NaN for one that cannot be scored."""
        quick = self.quick_log_marginal(model)
        return quick + self.correction(model) if model.tobytes() in self.doubtful else quick
