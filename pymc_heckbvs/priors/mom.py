"""The moment prior (Johnson and Rossell 2010)."""

from dataclasses import dataclass

from scipy import special

from pymc_heckbvs.priors.non_local import NonLocalPrior
from pymc_heckbvs.support.arrays import Graph


@dataclass(frozen=True)
class MOMPrior(NonLocalPrior):
    """The prior (θ²/g) N(θ; 0, g). It takes the arguments of `NonLocalPrior`."""

    TITLE = "MOM"

    @staticmethod
    def log_factor(mean_square: Graph, g: Graph, width: Graph) -> Graph:
        import pytensor.tensor as pt

        return pt.log(mean_square / g)

    def _small_square(self) -> float:
        return float(special.chdtri(3, 1 - self.epsilon))

    def log_constant(self, g: float, width: int) -> float:
        return 0.0
