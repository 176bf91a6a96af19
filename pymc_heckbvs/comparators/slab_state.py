"""The spike-and-slab sampler's data, priors and state.

With u = s* − wᵀα ~ N(0, 1), a selected row has y − xᵀβ ~ N(ρ̃u, σ̃²), where ρ̃ = ρσ and
σ̃² = σ²(1 − ρ²).
"""

from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import aligned_zeros, as_lanes
from pymc_heckbvs.posterior.problem import Problem, lanes_for
from pymc_heckbvs.posterior.products import combine
from pymc_heckbvs.priors.coefficients import INTERCEPT_SD
from pymc_heckbvs.search.space import ModelSpace
from pymc_heckbvs.support.arrays import Floats, Indices, Mask

VARIANCE_SHAPE, VARIANCE_SCALE = 1.0, 1.0  # σ̃² is inverse gamma
SLOPE_SPREAD = 5.0  # ρ̃ ~ N(0, 5σ̃²)


class Regressors(NamedTuple):
    """One equation's columns, the intercept first, with the selected rows first."""

    columns: Floats
    order: Indices  # 0, 1, 2, ...
    selected_products: Floats
    other_products: Floats
    terms: Indices  # rows (term, its first column, its last column + 1)
    spike_precision: float
    slab_precision: float

    @classmethod
    def of(
        cls, values: Floats, n_selected: int, term: Indices, spike_sd: float, slab_sd: float
    ) -> Regressors:
        columns = aligned_zeros(len(values), lanes_for(values.shape[1]))
        columns.reshape(len(values), -1)[:, : values.shape[1]] = values
        seen, unseen = values[:, :n_selected], values[:, n_selected:]
        names, first, width = np.unique(term, return_index=True, return_counts=True)
        terms = np.column_stack([names, 1 + first, 1 + first + width]).astype(np.int64)
        products = seen @ seen.T, unseen @ unseen.T
        return cls(columns, np.arange(len(values)), *products, terms, spike_sd**-2, slab_sd**-2)


class Data(NamedTuple):
    space: ModelSpace
    w: Regressors
    x: Regressors
    y: Floats  # of the selected rows
    n_rows: int
    problem: Problem
    y_scale: float  # of `y` against the problem's


class State(NamedTuple):
    model: Mask
    alpha: Floats
    beta: Floats
    errors: Floats  # ρ̃ and σ̃²


@kernel
def predict(equation: Regressors, coefficients: Floats, out: Floats) -> None:
    data = as_lanes(equation.columns)
    combine(data, equation.order, (0, len(data)), coefficients, (0, data.shape[1]), as_lanes(out))


@inlined
def set_prior_precisions(equation: Regressors, model: Mask, out: Floats) -> None:
    out[0] = INTERCEPT_SD**-2
    for term in equation.terms:
        for j in range(term[1], term[2]):
            out[j] = equation.slab_precision if model[term[0]] else equation.spike_precision
