"""What the probit family predicts: probabilities that the outcome is one."""

import pytensor.tensor as pt

from pymc_heckbvs.families.normal.cdf import normal_log_cdf
from pymc_heckbvs.families.normal.means import mills, probability
from pymc_heckbvs.families.probit.cdf import bivariate_log_cdf
from pymc_heckbvs.support.arrays import Graph

__all__ = ["mills", "observed", "probability", "selected", "unconditional", "unselected"]


def unconditional(mu: Graph) -> Graph:
    return pt.exp(normal_log_cdf(mu))


def selected(mu: Graph, index: Graph, rho: Graph) -> Graph:
    return pt.exp(bivariate_log_cdf(mu, index, rho) - normal_log_cdf(index))


def unselected(mu: Graph, index: Graph, rho: Graph) -> Graph:
    return selected(mu, -index, -rho)


def observed(mu: Graph, index: Graph, rho: Graph) -> Graph:
    return pt.exp(bivariate_log_cdf(mu, index, rho))
