"""The data and priors of all candidate models, laid out for compiled code.

There is one column for each parameter but ρ, in the order (α₀, α, θ₀, θ, τ). The
outcome's are (−1, −x, y), so that they combine to the residual τy − θ₀ − xᵀθ.

A family's shapes come just before τ, with columns of zeros. A binary outcome has zeros for y,
and each row's other outcome columns are multiplied by its side, ±1.
"""

import math
from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import block_diag

from pymc_heckbvs.compiled.lanes import WIDTH, aligned_zeros
from pymc_heckbvs.design import Design
from pymc_heckbvs.design.equation import columns_in, term_of_column
from pymc_heckbvs.families import Family, Tag
from pymc_heckbvs.posterior.column_prior import COLLINEAR, ColumnPrior, has_tails
from pymc_heckbvs.priors import PopulationGPrior, Priors
from pymc_heckbvs.priors.coefficients import INTERCEPT_SD
from pymc_heckbvs.priors.nuisance import HeldScale
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import InputError

STRIDE = 4  # lanes that the loops over rows take at a time
_MOST_SHRINKAGE = 10.0  # of loan · ‖θ‖². Expansions must start near the posterior, however large θ.


class Problem(NamedTuple):
    # (column, lanes, WIDTH): the selected rows, then the others, each padded with zeros
    columns: Floats
    selected_lanes: int
    n_selected: float
    n_densities: float  # the rows whose likelihood is a density of y
    outcome_start: int
    prior: ColumnPrior
    nuisance_prior: tuple[float, ...]  # the hyperparameters of `priors.densities.nuisance`
    log_constant: float
    tag: Tag

    @property
    def family(self) -> Family:
        return cast(Family, self.tag.family)


def lay_out(design: Design, priors: Priors) -> Problem:
    columns = _columns(design)
    term = _term_of_parameter(design)
    outcome_start = int(np.flatnonzero(term < 0)[1])
    scale = HeldScale() if design.family.is_binary else priors.scale
    log_constant = (
        scale.log_constant
        + priors.rho.log_constant
        + math.log(2 * math.pi) / 2  # from integrating τ; the coefficients' priors cancel theirs
        - design.n_selected * math.log(design.y_scale)
    )
    return Problem(
        columns=columns,
        selected_lanes=lanes_for(design.n_selected),
        n_selected=float(design.n_selected),
        n_densities=0.0 if design.family.is_binary else float(design.n_selected),
        outcome_start=outcome_start,
        prior=column_prior(columns.reshape(len(term), -1), term, outcome_start, design, priors),
        nuisance_prior=tuple(map(float, scale.hyperparameters + priors.rho.hyperparameters)),
        log_constant=log_constant,
        tag=design.family.tag,
    )


def only_rows(problem: Problem, rows: Indices) -> Problem:
    """Keep these rows' sites, by their padded positions, and every term that involves no row."""
    flat = problem.columns.reshape(len(problem.columns), -1)
    is_selected = rows < problem.selected_lanes * WIDTH
    columns, seen, unseen = _blank_columns(
        len(flat), int(is_selected.sum()), int((~is_selected).sum())
    )
    seen[:], unseen[:] = flat[:, rows[is_selected]], flat[:, rows[~is_selected]]
    return problem._replace(columns=columns, selected_lanes=lanes_for(seen.shape[1]))


def padded_positions(selected: Mask) -> Indices:
    """Return where each row of the table lies in a flattened column."""
    first_unselected = lanes_for(int(selected.sum())) * WIDTH
    return np.where(selected, selected.cumsum(), first_unselected + (~selected).cumsum()) - 1


def lanes_for(rows: int) -> int:
    return STRIDE * math.ceil(rows / (STRIDE * WIDTH))


def _blank_columns(count: int, n_selected: int, n_unselected: int) -> tuple[Floats, Floats, Floats]:
    """Return the padded array, and views of its selected and unselected rows."""
    columns = aligned_zeros(count, lanes_for(n_selected) + lanes_for(n_unselected))
    flat = columns.reshape(count, -1)
    return (
        columns,
        flat[:, :n_selected],
        flat[:, lanes_for(n_selected) * WIDTH :][:, :n_unselected],
    )


def _term_of_parameter(design: Design) -> Indices:
    outcome = term_of_column(design.outcome.terms)
    selection = term_of_column(design.selection.terms) + len(design.outcome.terms)
    last = [-1] * (1 + len(design.family.shapes))
    return np.array([-1, *selection, -1, *outcome, *last], np.int64)


def _columns(design: Design) -> Floats:
    selection = [np.ones(design.n_rows), *columns_in(design.selection.terms)]
    outcome = [np.ones(design.n_selected), *columns_in(design.outcome.terms)]
    columns, seen, unseen = _blank_columns(
        len(_term_of_parameter(design)), design.n_selected, design.n_rows - design.n_selected
    )
    selected, unselected = np.flatnonzero(design.selected), np.flatnonzero(~design.selected)
    for j, column in enumerate(selection):
        seen[j], unseen[j] = column[selected], column[unselected]
    for j, column in enumerate(outcome, start=len(selection)):
        seen[j] = -column
    if design.family.is_binary:
        seen[len(selection) :] *= 2 * design.y - 1
    else:
        seen[-1] = (design.y - design.y_mean) / design.y_scale
    return columns


def column_prior(
    flat: Floats, term: Indices, outcome_start: int, design: Design, priors: Priors
) -> ColumnPrior:
    prior, intercept = priors.coefficients, INTERCEPT_SD**-2
    if isinstance(prior, PopulationGPrior):
        raise InputError("That prior is for linear models. A Heckman model's default is 'scaled'.")
    shape = np.eye(len(design.family.shapes))  # their prior is standard normal
    w, x = flat[1:outcome_start], flat[outcome_start + 1 : -1 - len(shape), : design.n_selected]
    w_products, x_products = w @ w.T / design.n_rows, x @ x.T / design.n_selected
    mean_products = block_diag(1.0, w_products, 1.0, x_products, shape, 1.0)
    precision = block_diag(
        intercept,
        prior.precision("selection", w_products),
        intercept,
        prior.precision("outcome", x_products),
        shape,
        0.0,
    )
    found = ColumnPrior.of(design, prior, term, mean_products, precision)
    if not has_tails(found.factor) or design.family.is_binary:
        return found
    unexplained = _unexplained(x_products, x @ flat[-1, : design.n_selected], design.n_selected)
    return found.with_loan(min(_MOST_SHRINKAGE * unexplained, 1.0))


def _unexplained(mean_products: Floats, with_y: Floats, rows: int) -> float:
    """Return about the least σ² that a model can have, and so the least 1/‖θ‖²."""
    best = np.argsort(-np.abs(with_y))[: rows // 4]  # more would overfit
    products = mean_products[np.ix_(best, best)] + COLLINEAR * np.eye(len(best))
    explained = with_y[best] @ np.linalg.solve(products, with_y[best]) / (rows * (rows - 1))
    return max(float(1 - explained), rows**-2.0)  # τ's prior keeps it below about the rows
