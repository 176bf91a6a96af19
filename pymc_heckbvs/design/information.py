"""How much a sample can say about an equation's coefficients, which a prior may scale to."""

import math
from typing import NamedTuple

from scipy import special

from pymc_heckbvs.support.arrays import Floats, Mask


class Information(NamedTuple):
    precision: float  # of a standardised coefficient, were it the only one and near zero
    is_probit: bool = False  # if so, terms can separate the rows, and the data then set no bound

    @classmethod
    def of_probit(cls, is_one: Mask | Floats) -> Information:
        share = float(is_one.mean())
        squared_density = math.exp(-(special.ndtri(share) ** 2)) / (2 * math.pi)
        return cls(len(is_one) * squared_density / (share * (1 - share)), is_probit=True)


BOUNDLESS = Information(math.inf)
