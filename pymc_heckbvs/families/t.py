"""The selection-t model of Marchenko and Genton (2012): the errors are bivariate t.

The index, the residual and z are as in the normal family. The degrees of freedom come from a
standard normal `shape`.
"""

import pytensor.tensor as pt

from pymc_heckbvs.arrays import Graph
from pymc_heckbvs.families import degrees_of_freedom
from pymc_heckbvs.families.student_cdf import student_log_cdf, student_log_pdf


def selected(index: Graph, residual: Graph, z: Graph, shape: Graph) -> Graph:
    return selected_given(index, residual, z, degrees_of_freedom(pt.exp(shape)))


def unselected(index: Graph, shape: Graph) -> Graph:
    return unselected_given(index, degrees_of_freedom(pt.exp(shape)))


def unselected_given(index: Graph, nu: Graph) -> Graph:
    return student_log_cdf(-index, nu)


def selected_given(index: Graph, residual: Graph, z: Graph, nu: Graph) -> Graph:
    """Given the outcome, the selection error is t with one more degree of freedom."""
    growth = pt.exp(z)
    standardised = 0.5 * ((index + residual) * growth + (index - residual) / growth)
    spread = pt.sqrt((nu + residual * residual) / (nu + 1))
    return student_log_pdf(residual, nu) + student_log_cdf(standardised / spread, nu + 1)
