"""What the normal Heckman model predicts, given the two linear predictors, σ and ρ.

The `exp_` versions are for exp(y), when y is a logarithm.
"""

import pytensor.tensor as pt

from pymc_heckbvs.families.normal.cdf import inverse_mills, normal_log_cdf
from pymc_heckbvs.support.arrays import Graph


def unconditional(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return mu


def selected(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return mu + rho * sigma * inverse_mills(index)


def unselected(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return selected(mu, -index, sigma, -rho)


def observed(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    """The mean of the outcome if selected and of zero if not."""
    return probability(mu, index, sigma, rho) * selected(mu, index, sigma, rho)


def probability(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return pt.exp(normal_log_cdf(index))


def mills(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return inverse_mills(index)


def exp_unconditional(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return pt.exp(mu + 0.5 * sigma * sigma)


def exp_selected(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    tilt = normal_log_cdf(index + rho * sigma) - normal_log_cdf(index)
    return exp_unconditional(mu + tilt, index, sigma, rho)


def exp_unselected(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return exp_selected(mu, -index, sigma, -rho)


def exp_observed(mu: Graph, index: Graph, sigma: Graph, rho: Graph) -> Graph:
    return exp_unconditional(mu + normal_log_cdf(index + rho * sigma), index, sigma, rho)
