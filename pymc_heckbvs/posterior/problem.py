"""The data and priors of all candidate models, laid out for compiled code."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from pymc_heckbvs.compiled.lanes import WIDTH, aligned_zeros
from pymc_heckbvs.design import Design
from pymc_heckbvs.design.equation import columns_in
from pymc_heckbvs.families import Family, Tag
from pymc_heckbvs.posterior.column_prior import COLLINEAR, ColumnPrior, has_tails
from pymc_heckbvs.posterior.places import RESIDUAL, Places
from pymc_heckbvs.priors import PopulationGPrior, Priors
from pymc_heckbvs.priors.coefficients import INTERCEPT_SD
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import InputError

STRIDE = 4  # lanes that the loops over rows take at a time
_MOST_SHRINKAGE = 10.0  # of loan · ‖θ‖². Expansions must start near the posterior, however large θ.


class Problem(NamedTuple):
    """Rows lie in lanes: the selected, then the others, each padded with rows of weight zero."""

    columns: Floats  # one for each coefficient. The residual's are (−1, −x, y).
    y: Floats  # standardised
    weights: Floats  # how many times each row counts
    selected_lanes: int
    n_selected: float  # their total weight
    places: Places
    prior: ColumnPrior
    scale_prior: tuple[float, ...]  # the hyperparameters of the graphs in `priors.densities`
    correlation_prior: tuple[float, ...]
    log_constant: float
    tag: Tag

    @property
    def family(self) -> Family:
        return cast(Family, self.tag.family)

    @property
    def flat(self) -> Floats:
        """A view of the columns, by `padded_positions`."""
        return self.columns.reshape(len(self.columns), -1)


def lay_out(design: Design, priors: Priors) -> Problem:
    family, y = design.family, (design.y - design.y_mean) / design.y_scale
    columns = []
    for k, name in enumerate(family.predictors.values()):
        equation = design.equations[name]
        columns += [np.ones(len(equation.coding.fitted))] * (k <= RESIDUAL)
        columns += columns_in(equation.terms) + [y] * (k == RESIDUAL and family.has_scale)
    lanes = _in_lanes([*columns, y, np.ones(design.n_rows)], design.selected)
    places = Places.of(design)[0]
    lanes[places.coefficients(RESIDUAL)] *= -1
    of_scale = priors.scale.log_constant - design.n_selected * math.log(design.y_scale)
    return Problem(
        columns=lanes[:-2],
        y=lanes[-2],
        weights=lanes[-1],
        selected_lanes=lanes_for(design.n_selected),
        n_selected=float(design.n_selected),
        places=places,
        prior=column_prior(lanes.reshape(len(lanes), -1), design, priors),
        scale_prior=tuple(map(float, priors.scale.hyperparameters)),
        correlation_prior=tuple(map(float, priors.rho.hyperparameters)),
        log_constant=priors.rho.log_constant + family.has_scale * of_scale,
        tag=family.tag,
    )


def only_rows(problem: Problem, rows: Indices) -> Problem:
    """Keep these rows, by their padded positions, and every term that involves no row."""
    selected = rows < problem.selected_lanes * WIDTH
    lanes = _in_lanes(
        [*problem.flat[:, rows], problem.y.flat[rows], problem.weights.flat[rows]], selected
    )
    return problem._replace(
        columns=lanes[:-2],
        y=lanes[-2],
        weights=lanes[-1],
        selected_lanes=lanes_for(int(selected.sum())),
    )


def padded_positions(selected: Mask) -> Indices:
    """Return where each row of the table lies in a flattened column."""
    first_unselected = lanes_for(int(selected.sum())) * WIDTH
    return np.where(selected, selected.cumsum(), first_unselected + (~selected).cumsum()) - 1


def lanes_for(rows: int) -> int:
    return STRIDE * math.ceil(rows / (STRIDE * WIDTH))


def _in_lanes(columns: Sequence[Floats], selected: Mask) -> Floats:
    """A column covers all rows, or only the selected."""
    count, positions = int(selected.sum()), padded_positions(selected)
    lanes = aligned_zeros(len(columns), lanes_for(count) + lanes_for(len(selected) - count))
    for padded, column in zip(lanes.reshape(len(columns), -1), columns, strict=True):
        padded[positions if len(column) == len(selected) else slice(count)] = column
    return lanes


def column_prior(flat: Floats, design: Design, priors: Priors) -> ColumnPrior:
    prior, (places, term) = priors.coefficients, Places.of(design)
    if isinstance(prior, PopulationGPrior):
        raise InputError("That prior is for linear models. A Heckman model's default is 'scaled'.")
    mean_products, precision = np.eye(len(term)), np.eye(len(term))  # a shape is standard normal
    slopes = []
    for k, name in enumerate(design.family.predictors.values()):
        start, stop, _ = places.coefficients(k).indices(len(term))
        own = slice(start + (k <= RESIDUAL), stop)
        rows = len(design.equations[name].coding.fitted)
        values = flat[own] if rows == design.n_rows else flat[own, :rows]
        mean_products[own, own] = values @ values.T / rows
        precision[start, start] = INTERCEPT_SD**-2 if k <= RESIDUAL else 1.0
        precision[own, own] = prior.precision(name, mean_products[own, own])
        slopes.append(own)
    if not design.family.has_scale:
        return ColumnPrior.of(design, prior, term, mean_products, precision)
    precision[places.tau, places.tau], x = 0.0, slopes[RESIDUAL]
    found = ColumnPrior.of(design, prior, term, mean_products, precision)
    if not has_tails(found.factor):
        return found
    unexplained = _unexplained(mean_products[x, x], flat[x] @ flat[places.tau], design.n_selected)
    return found.with_loan(min(_MOST_SHRINKAGE * unexplained, 1.0))


def _unexplained(mean_products: Floats, with_y: Floats, rows: int) -> float:
    """Return about the least σ² that a model can have, and so the least 1/‖θ‖²."""
    best = np.argsort(-np.abs(with_y))[: rows // 4]  # more would overfit
    products = mean_products[np.ix_(best, best)] + COLLINEAR * np.eye(len(best))
    explained = with_y[best] @ np.linalg.solve(products, with_y[best]) / (rows * (rows - 1))
    return max(float(1 - explained), rows**-2.0)  # τ's prior keeps it below about the rows
