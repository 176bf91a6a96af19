"""Keep a Heckman surrogate in step with cells that change."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.evidence.correlation.normal_slices import PosteriorOfZ, slices
from pymc_heckbvs.evidence.surrogate import Surrogate, anchored, around, expansion_of, lanes_around
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support.arrays import Floats, Mask

_NARROW = 0.15  # standard deviation of z within which the cells change every lane alike


class Anchor(NamedTuple):
    """Its posterior of z changes too little with the cells to be worth renewing."""

    model: Mask
    posterior: PosteriorOfZ
    middle: Floats  # one value of z
    departures: list[Floats]  # of each lane's expansion from the one there; none if z is wide
    log_masses: Floats

    @classmethod
    def of(cls, evidence: IntegratedEvidence, model: Mask) -> Anchor:
        posterior = evidence.posterior_of_z(model)
        weights = softmax(posterior.log_mass)
        anchor = cls(model, posterior, np.array([weights @ posterior.z]), [], np.zeros(0))
        if weights @ (posterior.z - anchor.middle) ** 2 > _NARROW**2:
            return anchor
        expansions, log_masses = lanes_around(evidence.problem, model, posterior)
        centre = anchor._central_expansion(evidence.problem)
        return anchor._replace(
            departures=[one - centre for one in expansions], log_masses=log_masses
        )

    def surrogate_on(self, problem: Problem) -> Surrogate:
        if not self.departures:
            return around(problem, self.model, self.posterior)
        centre = self._central_expansion(problem)
        expansions = [centre + departure for departure in self.departures]
        return anchored(problem.prior.of_terms(), self.model, expansions, self.log_masses)

    def _central_expansion(self, problem: Problem) -> Floats:
        (piece,) = slices(problem, self.model, self.middle, problem.places.columns)
        return expansion_of(problem, piece)
