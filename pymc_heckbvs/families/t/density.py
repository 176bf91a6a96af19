"""The selection-t model of Marchenko and Genton (2012): the errors are bivariate t.

The index, the residual and z are as in the normal family. The degrees of freedom come from
`standard_nu`, which is standard normal.
"""

import pytensor.tensor as pt

from pymc_heckbvs.families.normal import density as normal
from pymc_heckbvs.families.t import degrees_of_freedom
from pymc_heckbvs.families.t.cdf import mixing_log_pdf, student_log_cdf, student_log_pdf
from pymc_heckbvs.support.arrays import Graph


def selected(index: Graph, residual: Graph, z: Graph, standard_nu: Graph) -> Graph:
    return selected_given(index, residual, z, degrees_of_freedom(pt.exp(standard_nu)))


def unselected(index: Graph, standard_nu: Graph) -> Graph:
    return unselected_given(index, degrees_of_freedom(pt.exp(standard_nu)))


def unselected_given(index: Graph, nu: Graph) -> Graph:
    return student_log_cdf(-index, nu)


def selected_given(index: Graph, residual: Graph, z: Graph, nu: Graph) -> Graph:
    """Given the outcome, the selection error is t with one more degree of freedom."""
    growth = pt.exp(z)
    standardised = 0.5 * ((index + residual) * growth + (index - residual) / growth)
    spread = pt.sqrt((nu + residual * residual) / (nu + 1))
    return student_log_pdf(residual, nu) + student_log_cdf(standardised / spread, nu + 1)


def selected_part(
    index: Graph,
    residual: Graph,
    z: Graph,
    standard_nu: Graph,
    index_variance: Graph,
    covariance: Graph,
    residual_variance: Graph,
    log_precision: Graph,
) -> Graph:
    """The joint density with the errors' precision, given which the row is a normal one."""
    root, nu = pt.exp(0.5 * log_precision), degrees_of_freedom(pt.exp(standard_nu))
    spread = (root * root * v for v in (index_variance, covariance, residual_variance))
    row = normal.selected(root * index, root * residual, z, *spread)
    return row + 0.5 * log_precision + mixing_log_pdf(log_precision, nu)


def unselected_part(
    index: Graph, standard_nu: Graph, index_variance: Graph, log_precision: Graph
) -> Graph:
    root, nu = pt.exp(0.5 * log_precision), degrees_of_freedom(pt.exp(standard_nu))
    row = normal.unselected(root * index, root * root * index_variance)
    return row + mixing_log_pdf(log_precision, nu)
