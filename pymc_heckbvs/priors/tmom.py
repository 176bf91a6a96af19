"""The MOM prior with a prior on each term's dispersion. Its normal part is N(0, I/k)."""

import math
from dataclasses import dataclass

from scipy import special

from pymc_heckbvs.priors.non_local import NonLocalPrior
from pymc_heckbvs.support.arrays import Graph

DEGREES = 3.0


@dataclass(frozen=True)
class TMOMPrior(NonLocalPrior):
    """The MOM prior with g divided by χ²₃/3 for each term, which gives it the tails of a t₃.

    It takes the arguments of `NonLocalPrior`, with a lower default `epsilon`.
    """

    TITLE = "tMOM"

    epsilon: float = 0.02

    @staticmethod
    def log_factor(mean_square: Graph, g: Graph, width: Graph) -> Graph:
        import pytensor.tensor as pt

        tail = (DEGREES + width + 2) * pt.log1p(width * mean_square / (DEGREES * g))
        return pt.log(mean_square / g) + 0.5 * (width * width * mean_square - tail)

    def _small_square(self) -> float:
        return 3 * float(special.fdtri(3, DEGREES, self.epsilon))

    def normal_variance(self, g: float, width: int) -> float:
        return 1.0 / width

    def log_constant(self, g: float, width: int) -> float:
        half, power = DEGREES / 2, width / 2 + 1
        mixing = math.lgamma(half + power) - math.lgamma(half) - power * math.log(half)
        return mixing - width / 2 * math.log(g * width)
