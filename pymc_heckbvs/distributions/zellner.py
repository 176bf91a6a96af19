"""Zellner's g-prior for PyMC models."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from pymc_heckbvs.posterior.column_prior import is_collinear
from pymc_heckbvs.support.arrays import Graph
from pymc_heckbvs.support.errors import InputError


def g_prior(name: str, covariates: ArrayLike, g: Graph = 1.0, **kwargs: Any) -> Graph:
    """Add coefficients with the prior N(0, g · rows · (XᵀX)⁻¹) to the current model.

    Parameters
    ----------
    name
        The variable's name.
    covariates
        X, with a row for each observation and no intercept. It is centred here.
    g
        A number or a random variable. For the outcome equation of the search's prior,
        pass ``g * sigma**2`` and the selected rows.
    **kwargs
        For `pymc.MvNormal`, such as `dims`.
    """
    x = np.asarray(covariates, dtype=float)
    if x.ndim != 2 or x.size == 0 or not np.isfinite(x).all():
        raise InputError("covariates must be a table of numbers, with no blanks.")
    constant = (x == x[0]).all(axis=0)
    if constant.any():
        raise InputError(
            f"Column {constant.argmax() + 1} of covariates is constant. An intercept needs a "
            "prior of its own."
        )
    correlation = np.atleast_2d(np.corrcoef(x, rowvar=False))
    if is_collinear(correlation):
        raise InputError("The columns of covariates are collinear, so there is no g-prior.")
    root = np.linalg.cholesky(np.linalg.inv(correlation)) / x.std(axis=0)[:, None]
    return pm.MvNormal(name, np.zeros(len(root)), chol=pt.sqrt(g) * root, **kwargs)
