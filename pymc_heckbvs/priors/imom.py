"""The inverse moment prior (Johnson and Rossell 2010). Its normal part is N(0, 1)."""

import math
from dataclasses import dataclass

from scipy import special

from pymc_heckbvs.priors.non_local import NonLocalPrior
from pymc_heckbvs.support.arrays import Graph


@dataclass(frozen=True)
class IMOMPrior(NonLocalPrior):
    """The prior √(g/π) exp(−g/θ²)/θ², with Cauchy tails.

    It takes the arguments of `NonLocalPrior`.
    """

    TITLE = "iMOM"

    @staticmethod
    def log_factor(mean_square: Graph, g: Graph, width: Graph) -> Graph:
        import pytensor.tensor as pt

        return 0.5 * (width * mean_square - (width + 1) * pt.log(mean_square)) - g / mean_square

    def _small_square(self) -> float:
        return 2 / float(special.chdtri(1, self.epsilon))

    def normal_variance(self, g: float, width: int) -> float:
        return 1.0

    def log_constant(self, g: float, width: int) -> float:
        return math.log(g / math.pi) / 2 + math.lgamma(width / 2) + width / 2 * math.log(2 / width)
