"""Turn quadratic expansions along z into the transport of any model within their columns."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.evidence.non_local.factor_means import (
    absorb_factor,
    absorb_tails,
    room_for_factors,
)
from pymc_heckbvs.posterior.density import Density
from pymc_heckbvs.posterior.linear_algebra import cholesky, invert, multiply, take_block
from pymc_heckbvs.sampling.transport import Transport
from pymc_heckbvs.support.arrays import Floats, Indices
from pymc_heckbvs.support.errors import ScoringError


class Expansions(NamedTuple):
    """At each z, the log posterior without the prior's factors as c + bᵀx − xᵀHx/2."""

    columns: Indices
    z: Floats
    constant: Floats
    linear: Floats
    curvature: Floats

    def transport(self, density: Density) -> tuple[Transport, float]:
        """Return the transport for this density's model, and its approximate log marginal."""
        log_mass, mean, root, _ = self._normals(density)
        usable = np.isfinite(log_mass)
        if usable.sum() < 3:
            raise ScoringError("The posterior could not be approximated, so it cannot be sampled.")
        transport = Transport.through(self.z[usable], log_mass[usable], mean[usable], root[usable])
        return transport, log_mass[usable].max() - transport.log_density[1:-1].max()

    def log_factor_means(self, density: Density) -> Floats:
        """Return the log mean of each term's factor, at the likeliest z."""
        log_mass, _, _, by_factor = self._normals(density)
        return np.asarray(by_factor[np.nanargmax(log_mass)])

    def _normals(self, density: Density) -> tuple[Floats, Floats, Floats, Floats]:
        size = len(density.places.columns)
        own = np.searchsorted(self.columns, density.places.columns)
        shapes = (), (size,), (size, size), (len(density.factors.spans),)
        log_mass, mean, root, by_factor = (np.zeros((len(self.z), *shape)) for shape in shapes)
        _gaussians(self, density, own, log_mass, mean, root, by_factor)
        return log_mass, mean, root, by_factor


@entry_point
def _gaussians(
    expansions: Expansions,
    density: Density,
    own: Indices,
    log_mass: Floats,
    mean: Floats,
    root: Floats,
    by_factor: Floats,
) -> None:
    """Factors are absorbed in one order at every z. The best order would jump from node to node."""
    size, (factor, terms, dispersion, _) = len(own), density.factors
    linear, work = np.empty(size), room_for_factors(size)
    for k in range(len(log_mass)):
        covariance = root[k]
        take_block(expansions.curvature[k], own, size, covariance)
        for i in range(size):
            linear[i] = expansions.linear[k, own[i]]
        total = 0.5 * (size * math.log(2 * math.pi) - invert(covariance, size, work[0]))
        total += 0.5 * multiply(covariance, size, linear, mean[k])
        for t in range(len(terms)):
            span, g = (terms[t, 0], terms[t, 1]), dispersion[terms[t, 0]]
            by_factor[k, t] = absorb_tails(mean[k], covariance, size, span, factor, g, work)
        for t in range(len(terms)):
            span, g = (terms[t, 0], terms[t, 1]), dispersion[terms[t, 0]]
            by_factor[k, t] += absorb_factor(mean[k], covariance, size, span, factor, g, work)
            total += by_factor[k, t]
        total += expansions.constant[k] + density.log_constant
        log_mass[k] = total if cholesky(covariance, size) else math.nan
