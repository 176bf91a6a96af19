"""The exponential moment prior (Rossell, Telesca and Johnson 2013)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_heckbvs.priors.non_local import NonLocalPrior
from pymc_heckbvs.support.arrays import Graph


@dataclass(frozen=True)
class EMOMPrior(NonLocalPrior):
    """The prior exp(√2 − g/θ²) N(θ; 0, g). It takes the arguments of `NonLocalPrior`."""

    TITLE = "eMOM"

    @staticmethod
    def log_factor(mean_square: Graph, g: Graph, width: Graph) -> Graph:
        return -g / mean_square

    def _small_square(self) -> float:
        from scipy.optimize import brentq

        def share_below(t: float) -> float:
            inner, outer = special.ndtr(np.array([t, -t]) - math.sqrt(2) / t)
            return float(inner - math.exp(2 * math.sqrt(2)) * outer)

        return float(brentq(lambda t: share_below(t) - self.epsilon, 0.01, 10, xtol=1e-14)) ** 2

    def log_constant(self, g: float, width: int) -> float:
        """The mean of exp(−k/χ²ₖ), by the trapezoid rule in log χ²."""
        t, step = np.linspace(-12, 12, 2401, retstep=True)
        square, half = width * np.exp(t / math.sqrt(width)), width / 2
        log_terms = half * np.log(square / 2) - square / 2 - width / square - math.lgamma(half)
        return -float(np.logaddexp.reduce(log_terms)) - math.log(step / math.sqrt(width))
