"""The log densities of the priors on τ and z, without their constants, as PyTensor graphs.

Each is a product of two densities. A prior is one of them, and has zeros for the other.
"""

import pytensor.tensor as pt

from pymc_heckbvs.support.arrays import Graph


def scale(tau: Graph, rows: Graph, shape: Graph, rate: Graph, precision: Graph) -> Graph:
    """A Gamma times a log-normal, and the Jacobian that makes `rows` residuals' densities y's."""
    log_tau = pt.log(tau)
    return (rows + shape - 1) * log_tau - rate * tau - 0.5 * precision * log_tau * log_tau


def correlation(z: Graph, a: Graph, b: Graph, precision: Graph) -> Graph:
    """A Beta on (tanh z + 1)/2 times a normal."""
    beta = -a * pt.log(1 + pt.exp(-2 * z)) - b * pt.log(1 + pt.exp(2 * z))
    return beta - 0.5 * precision * z * z
