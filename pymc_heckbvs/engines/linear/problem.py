"""Lay a linear design and its prior out for compiled code."""

import math

import numpy as np

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.equation import columns_in, term_of_column
from pymc_heckbvs.engines.linear.regression import CHI_SQUARED, FIXED, HEAVY_TAILED
from pymc_heckbvs.engines.linear.sums import Regression
from pymc_heckbvs.posterior.column_prior import COLLINEAR, ColumnPrior
from pymc_heckbvs.priors import CoefficientPrior, GPrior, MOMPrior, PopulationGPrior
from pymc_heckbvs.priors.coefficients import INTERCEPT_SD
from pymc_heckbvs.support.arrays import Floats, Indices


def columns_of(design: Design) -> Floats:
    """Return the standardised columns, one in each row."""
    return np.reshape(columns_in(design.terms), (-1, design.n_rows))


def sums_of(design: Design, columns: Floats) -> Floats:
    """Return the centred sums of products over the rows with an outcome, and over all."""
    y = np.nan_to_num((design.y_by_row - design.y_mean) / design.y_scale)
    table = np.vstack([columns, y])

    def centred(part: Floats) -> Floats:
        total = part.sum(axis=1)
        return part @ part.T - np.outer(total, total) / part.shape[1]

    everyone = centred(table)
    return np.array(
        [everyone if design.selected.all() else centred(table[:, design.selected]), everyone]
    )


def picked_cells(design: Design) -> Indices:
    """Return where the columns and the outcome lie in `design.cells`; -1 for an empty term."""
    assert design.cells is not None
    places = np.arange(design.cells.values.shape[1])
    spans = [places[design.cells.columns[t.name]] if t.values.any() else [-1] for t in design.terms]
    return np.concatenate([*spans, places[-1:]])


def uses_every_row(design: Design, prior: CoefficientPrior) -> bool:
    """Rows without an outcome matter only through V, or by telling about the others' blanks."""
    layout = design.cells and design.cells.layout
    return isinstance(prior, PopulationGPrior) or bool(layout and layout.seen[layout.rows].any())


def regression_of(design: Design, prior: CoefficientPrior) -> Regression:
    sums, every_row = sums_of(design, columns_of(design)), uses_every_row(design, prior)
    rows, size = design.n_rows if every_row else design.n_selected, len(sums[0]) - 1
    sums[1] = sums[1 if every_row else 0]
    products, mixing = sums[1, :-1, :-1] / rows, FIXED
    # Jeffreys's prior for V, unless there are so many columns that it would be vacuous.
    degrees = max(rows - 1.0 - int((products.diagonal() > COLLINEAR).sum()), rows / 2)
    if isinstance(prior, PopulationGPrior):
        mixing, g = HEAVY_TAILED if prior.heavy_tailed else CHI_SQUARED, prior.g
    elif isinstance(prior, GPrior):
        g = prior.g_outcome * rows
    else:
        sums[1] = np.eye(size + 1)
        g = prior.dispersion("outcome") if isinstance(prior, MOMPrior) else INTERCEPT_SD**2
    is_g_prior = isinstance(prior, GPrior | PopulationGPrior)
    precision = sums[1, :-1, :-1] / (g * (degrees if mixing else 1))
    column_prior = ColumnPrior.of(design, prior, term_of_column(design.terms), products, precision)
    shares_sums = is_g_prior and rows == design.n_selected
    return Regression(
        column_prior,
        sums,
        float(design.n_selected),
        is_g_prior,
        shares_sums,
        mixing,
        float(g),
        float(degrees),
    )


def log_null_marginal(design: Design) -> float:
    """For an intercept alone, with a flat prior on it and 1/σ, in the outcome's units."""
    half = (design.n_selected - 1) / 2
    log_squares = math.log(2 * half * math.pi) + 2 * math.log(design.y_scale)
    return math.lgamma(half) - half * log_squares - math.log(2 * math.sqrt(design.n_selected))
