"""The log density of the priors on τ and ρ, as a PyTensor graph."""

import pytensor.tensor as pt

from pymc_heckbvs.support.arrays import Graph


def nuisance(
    tau: Graph,
    z: Graph,
    shape: Graph,
    rate: Graph,
    log_tau_precision: Graph,
    a: Graph,
    b: Graph,
    z_precision: Graph,
) -> Graph:
    """The density of τ and z, without its constant.

    For τ it is a Gamma times a log-normal; for z, a Beta on (tanh z + 1)/2 times a normal.
    Each prior is one part of its product, and has zeros for the other part.
    """
    log_tau = pt.log(tau)
    scale = (shape - 1) * log_tau - rate * tau - 0.5 * log_tau_precision * log_tau * log_tau
    beta = -a * pt.log(1 + pt.exp(-2 * z)) - b * pt.log(1 + pt.exp(2 * z))
    return scale + beta - 0.5 * z_precision * z * z
