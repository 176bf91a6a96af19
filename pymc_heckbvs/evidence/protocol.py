"""What a search needs from a statistical model: quick scores, and a way to check them."""

import math
from abc import ABC, abstractmethod

from pymc_heckbvs.evidence.importance.correction import Correction
from pymc_heckbvs.evidence.surrogate import Surrogate
from pymc_heckbvs.support.arrays import Mask


class Evidence(ABC):
    """Threads call it at the same time."""

    @abstractmethod
    def quick_log_marginal(self, model: Mask) -> float:
        """Return minus infinity for a singular model and NaN for one that cannot be scored."""

    @abstractmethod
    def correction(self, model: Mask) -> Correction:
        """Measure the error of a finite quick value."""

    @abstractmethod
    def surrogate_around(self, model: Mask) -> Surrogate | None:
        """Return a fast approximation that is best near `model`, if there is one."""

    def can_start_from(self, model: Mask) -> bool:
        return math.isfinite(self.quick_log_marginal(model))

    def checked(self, model: Mask) -> tuple[float, Correction]:
        """Return the corrected log marginal likelihood, and its correction."""
        quick = self.quick_log_marginal(model)
        correction = self.correction(model) if math.isfinite(quick) else Correction()
        return quick + correction.value, correction
