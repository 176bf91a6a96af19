"""What the selection-t model predicts. The mean of exp(y) is infinite."""

import pytensor.tensor as pt

from pymc_heckbvs.families.t.cdf import student_hazard, student_log_cdf
from pymc_heckbvs.support.arrays import Graph


def unconditional(mu: Graph) -> Graph:
    return mu


def selected(mu: Graph, index: Graph, sigma: Graph, rho: Graph, nu: Graph) -> Graph:
    return mu + rho * sigma * mills(index, nu)


def unselected(mu: Graph, index: Graph, sigma: Graph, rho: Graph, nu: Graph) -> Graph:
    return selected(mu, -index, sigma, -rho, nu)


def observed(mu: Graph, index: Graph, sigma: Graph, rho: Graph, nu: Graph) -> Graph:
    return probability(index, nu) * selected(mu, index, sigma, rho, nu)


def probability(index: Graph, nu: Graph) -> Graph:
    return pt.exp(student_log_cdf(index, nu))


def mills(index: Graph, nu: Graph) -> Graph:
    """The mean of a selected row's selection error."""
    return (nu + index * index) / (nu - 1) * student_hazard(index, nu)
