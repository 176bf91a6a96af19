"""The log densities of the priors that are not normal, as PyTensor graphs."""

import math

import pytensor.tensor as pt

from pymc_heckbvs.arrays import Graph


def moment_factor(mean_square: Graph, dispersion: Graph) -> Graph:
    """The MOM prior over its normal part, for a term with this mean squared coefficient."""
    return pt.log(mean_square / dispersion)


def nuisance(tau: Graph, z: Graph, shape: Graph, rate: Graph, a: Graph, b: Graph) -> Graph:
    """τ ~ Gamma and (tanh z + 1)/2 ~ Beta, without the Gamma and Beta functions."""
    scale = (shape - 1) * pt.log(tau) - rate * tau
    correlation = math.log(2) - a * pt.log(1 + pt.exp(-2 * z)) - b * pt.log(1 + pt.exp(2 * z))
    return scale + correlation
