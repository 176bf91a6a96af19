"""Which columns a model has, and the normal part of their prior."""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import either, inlined, kernel
from pymc_heckbvs.design import Design
from pymc_heckbvs.posterior.linear_algebra import log_determinant, take_block
from pymc_heckbvs.priors import (
    NON_LOCAL,
    CoefficientPrior,
    MOMPrior,
    NonLocalPrior,
    ScaledPrior,
    TMOMPrior,
)
from pymc_heckbvs.support.arrays import Floats, Indices, Mask

COLLINEAR = 1e-10  # share of a column's variance that the others must leave unexplained
MOM, SCALED, TMOM = map(NON_LOCAL.index, (MOMPrior, ScaledPrior, TMOMPrior))


def is_collinear(mean_products: Floats) -> bool:
    return bool(len(mean_products) and np.linalg.eigvalsh(mean_products)[0] <= COLLINEAR)


class Factor(NamedTuple):
    """Which non-local prior's factor the terms have, as its place in `NON_LOCAL`."""

    kind: int = 0
    is_rough: bool = False  # whether to take the shortcuts that a surrogate can afford
    # Heavy tails borrow a normal part, which their factor cancels. This scales its precision.
    loan: float = 1.0

    @classmethod
    def of(cls, prior: NonLocalPrior) -> Factor:
        return cls(next(k for k, kind in enumerate(NON_LOCAL) if isinstance(prior, kind)))


@either
def has_tails(factor: Factor) -> bool:
    return factor.kind in (SCALED, TMOM)


@inlined
def is_polynomial(factor: Factor) -> bool:
    """Whether the factor, without any tails, is at most the MOM prior's."""
    return factor.kind == MOM or has_tails(factor)


@either
def vanishes(factor: Factor, width: int) -> bool:
    """Whether a term's factor is zero at zero. If not, it is all tails."""
    return factor.kind != SCALED or width == 1


class ColumnPrior(NamedTuple):
    term: Indices  # the term that each column belongs to; -1 if it is in every model
    mean_products: Floats  # XᵀX / rows, within each equation
    has_collinear_columns: bool
    precision: Floats  # zero for τ, whose normal part is flat
    dispersion: Floats  # a non-local prior's g; zero for a column with no factor
    log_constants: Floats  # each column's share of its factor's constant
    factor: Factor

    @classmethod
    def of(
        cls,
        design: Design,
        prior: CoefficientPrior,
        term: Indices,
        mean_products: Floats,
        shared_precision: Floats,
    ) -> ColumnPrior:
        """A term with a prior of its own is independent of the others, and has a factor."""
        precision, factor = shared_precision.copy(), Factor()
        dispersion, log_constants = np.zeros(len(term)), np.zeros(len(term))
        information = {equation: design.information(equation) for equation in design.equations}
        for j, each in enumerate(design.terms):
            columns, width = np.flatnonzero(term == j), len(each.values)
            if own := prior.for_term(width):
                density = own.term_density(each.equation, width, information[each.equation])
                precision[columns] = precision[:, columns] = 0.0
                precision[columns, columns] = 1 / density.normal_variance
                dispersion[columns] = density.dispersion
                log_constants[columns] = density.log_constant / width
                factor = Factor.of(own)
        collinear = is_collinear(mean_products)
        return cls(term, mean_products, collinear, precision, dispersion, log_constants, factor)

    def with_loan(self, loan: float) -> ColumnPrior:
        """Return the same prior, with more of it in the factors and less in the normal part."""
        width = np.bincount(self.term + 1)[self.term + 1]
        own, precision = np.flatnonzero(self.dispersion), self.precision.copy()
        precision[own, own] -= (1 - loan) * width[own]
        log_constants = self.log_constants.copy()
        log_constants[own] += 0.5 * np.log(self.precision[own, own] / precision[own, own])
        factor = self.factor._replace(loan=loan)
        return self._replace(precision=precision, log_constants=log_constants, factor=factor)

    def columns_of(self, model: Mask) -> Indices:
        return np.flatnonzero(np.append(model, True)[self.term])

    def is_singular(self, model: Mask) -> bool:
        if not self.has_collinear_columns:
            return False
        columns = self.columns_of(model)
        return is_collinear(self.mean_products[np.ix_(columns, columns)])

    def has_own_factor(self, columns: Indices) -> Mask:
        """Whether each of a model's columns is a whole term with a factor."""
        term = self.term[columns]
        return ((term[:, None] == term).sum(axis=1) == 1) & (self.dispersion[columns] > 0)

    def of_terms(self) -> ColumnPrior:
        """Leave out the columns that every model has, as a surrogate does."""
        own = self.term >= 0
        return self._replace(
            term=self.term[own],
            mean_products=self.mean_products[np.ix_(own, own)],
            precision=self.precision[np.ix_(own, own)],
            dispersion=self.dispersion[own],
            log_constants=self.log_constants[own],
            factor=self.factor._replace(is_rough=True),
        )


@kernel
def list_columns(prior: ColumnPrior, model: Mask, columns: Indices) -> int:
    """Write the model's columns to the front of `columns`, and return their number."""
    size = 0
    for column in range(len(prior.term)):
        if prior.term[column] < 0 or model[prior.term[column]]:
            columns[size] = column
            size += 1
    return size


@kernel
def term_start(prior: ColumnPrior, columns: Indices, last: int) -> int:
    """Return the position in `columns` at which the term that ends at `last` begins."""
    first, term = last, prior.term[columns[last]]
    while term >= 0 and first > 0 and prior.term[columns[first - 1]] == term:
        first -= 1
    return first


@kernel
def is_singular(prior: ColumnPrior, columns: Indices, size: int, work: Floats) -> bool:
    if not prior.has_collinear_columns:
        return False
    take_block(prior.mean_products, columns, size, work)
    return log_determinant(work, size, COLLINEAR) == -math.inf


@kernel
def log_prior_constant(prior: ColumnPrior, columns: Indices, size: int, work: Floats) -> float:
    """Return the prior's log constant without its 2π; minus infinity if the model is singular."""
    if is_singular(prior, columns, size, work):
        return -math.inf
    take_block(prior.precision, columns, size, work)
    total = 0.0
    for i in range(size):
        total += prior.log_constants[columns[i]]
        work[i, i] = work[i, i] or 2.0 * math.pi  # a flat density is 1, as this normal is at 0
    return total + 0.5 * log_determinant(work, size, 0.0)
