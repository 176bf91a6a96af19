"""Where each parameter lies in a point.

A point has each predictor's coefficients, then the family's shapes, then z = atanh ρ. For normal
errors that is (α₀, α, θ₀, θ, τ, z): the index is α₀ + wᵀα, and the residual τy − θ₀ − xᵀθ.
"""

from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, either
from pymc_heckbvs.design import Design
from pymc_heckbvs.support.arrays import Indices

INDEX, RESIDUAL = 0, 1  # the predictors that every family has
NO_SCALE = -1


class Places(NamedTuple):
    columns: Indices  # which of all the candidate parameters these are; z is not counted
    starts: Indices  # of each predictor's coefficients, and then of the shapes
    tau: int  # the residual's last coefficient, or NO_SCALE

    @classmethod
    def of(cls, design: Design) -> tuple[Places, Indices]:
        """Return those of the full model, and each parameter's term; -1 if every model has it."""
        family, terms, starts, tau = design.family, list[int](), [0], NO_SCALE
        for k, name in enumerate(family.predictors.values()):
            terms += [-1] * (name in design.equations and k <= RESIDUAL)  # the intercept
            terms += [j for j, t in enumerate(design.terms) if t.equation == name for _ in t.values]
            if k == RESIDUAL and family.has_scale:
                tau, terms = len(terms), [*terms, -1]
            starts.append(len(terms))
        terms += [-1] * len(family.shapes)
        return cls(np.arange(len(terms)), np.array(starts), tau), np.array(terms)

    @property
    def z(self) -> int:
        return len(self.columns)

    @property
    def shapes(self) -> Indices:
        return np.arange(self.starts[-1], self.z)

    def coefficients(self, predictor: int) -> slice:
        """Return the places of its intercept and slopes."""
        start, stop = span_of(self, predictor)
        return slice(start, self.tau if start <= self.tau < stop else stop)


@either
def span_of(places: Places, predictor: int) -> tuple[int, int]:
    return places.starts[predictor], places.starts[predictor + 1]


@allocating
def places_among(every: Places, columns: Indices) -> Places:
    starts = np.zeros(len(every.starts), dtype=np.int64)
    for k in range(len(starts)):
        for column in columns:
            starts[k] += column < every.starts[k]
    return Places(columns, starts, NO_SCALE if every.tau == NO_SCALE else starts[RESIDUAL + 1] - 1)
