"""The default prior: heavy-tailed, and scaled to the sample and to each term's width.

A term of one column has the tMOM prior. A wider one is multivariate t, which is to say that its
coefficients are random effects whose variance is inverse gamma.
"""

import math
from dataclasses import dataclass

from scipy import special

from pymc_heckbvs.arrays import Graph
from pymc_heckbvs.priors.tmom import DEGREES, TMOMPrior

# Standard errors below which an effect is small whatever its size. A wide term's prior does not
# vanish at zero, and so needs more to keep an idle term out as often.
_VISIBLE_ALONE, _VISIBLE_IF_WIDE = 2.0, 3.0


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

    def term_dispersion(self, equation: str, width: int, information: float) -> float:
        small = self.small_effect(equation) ** 2
        if width == 1:
            return max(small, _VISIBLE_ALONE**2 / information) / self._small_square()
        # What noise adds to an estimate of ‖θ‖² has a spread in proportion to √k / information.
        small = max(small, _VISIBLE_IF_WIDE**2 * math.sqrt(width) / information)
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
