"""The default prior: heavy-tailed, and scaled to the sample and to each term's width.

A term of one column has the tMOM prior. A wider one is multivariate t, which is to say that its
coefficients are random effects whose variance is inverse gamma. In a probit equation, a wide
normal density cuts off the far tails.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_heckbvs.design.information import Information
from pymc_heckbvs.priors.non_local import TermDensity
from pymc_heckbvs.priors.tmom import DEGREES, TMOMPrior
from pymc_heckbvs.support.arrays import Graph

# Standard errors below which an effect is small whatever its size. A wide term's prior does not
# vanish at zero, and so needs more to keep an idle term out as often.
_VISIBLE_ALONE, _VISIBLE_IF_WIDE = 2.0, 3.0
# A probit effect of this size takes a probability from 2% to 98% within a covariate's usual range.
# Without a cut-off, a term that separates the rows would have an effect in the hundreds.
_LARGE_PROBIT_EFFECT = 2.0


@dataclass(frozen=True)
class ScaledPrior(TMOMPrior):
    """A term's total effect ‖θ‖ is small with probability `epsilon`, however many columns it has.

    It takes the arguments of `NonLocalPrior`. An effect also counts as small if the sample could
    hardly tell it from none.
    """

    TITLE = "scaled"

    epsilon: float = 0.04

    @staticmethod
    def log_factor(mean_square: Graph, g: Graph, width: Graph) -> Graph:
        import pytensor.tensor as pt

        is_lone, square = pt.maximum(2 - width, 0), width * mean_square
        tail = (DEGREES + width + 2 * is_lone) * pt.log1p(square / (DEGREES * g))
        return is_lone * pt.log(mean_square / g) + 0.5 * (width * square - tail)

    def term_density(self, equation: str, width: int, information: Information) -> TermDensity:
        g = self._term_dispersion(equation, width, information.precision)
        precision, log_constant = 1 / self.normal_variance(g, width), self.log_constant(g, width)
        if not information.is_probit:
            return TermDensity(g, 1 / precision, log_constant)
        cut_off = width / _LARGE_PROBIT_EFFECT**2
        log_constant -= width / 2 * math.log1p(cut_off / precision) + _log_kept(g, width, cut_off)
        return TermDensity(g, 1 / (precision + cut_off), log_constant)

    def _term_dispersion(self, equation: str, width: int, precision: float) -> float:
        small = self.small_effect(equation) ** 2
        if width == 1:
            return max(small, _VISIBLE_ALONE**2 / precision) / self._small_square()
        # What noise adds to an estimate of ‖θ‖² has a spread in proportion to √k / precision.
        small = max(small, _VISIBLE_IF_WIDE**2 * math.sqrt(width) / precision)
        return small / (width * float(special.fdtri(width, DEGREES, self.epsilon)))

    def log_constant(self, g: float, width: int) -> float:
        if width == 1:
            return super().log_constant(g, width)
        mixing = math.lgamma((DEGREES + width) / 2) - math.lgamma(DEGREES / 2)
        return mixing - width / 2 * math.log(DEGREES * g * width / 2)

    def __str__(self) -> str:
        return (
            f"scaled; a term's effect is below {self.small_outcome_effect:g} (outcome) or "
            f"{self.small_selection_effect:g} (selection), or too small to see, with probability "
            f"{self.epsilon:g}"
        )


@functools.cache
def _log_kept(g: float, width: int, cut_off: float) -> float:
    """Return log E exp(−cut_off ‖θ‖²/2). Given a Gamma precision λ, ‖θ‖² is χ²/λ."""
    chi_degrees = 3 if width == 1 else width  # the factor θ² adds two
    log_gamma, step = np.linspace(-20, 8, 281, retstep=True)
    gamma = np.exp(log_gamma)  # λ times its rate
    log_density = DEGREES / 2 * log_gamma - gamma - math.lgamma(DEGREES / 2)
    log_means = -chi_degrees / 2 * np.log1p(cut_off * DEGREES * g / (2 * gamma))
    return float(special.logsumexp(log_density + log_means, b=step))
