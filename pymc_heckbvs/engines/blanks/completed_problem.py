"""A Heckman model's data with the blanks filled in, and the two steps that renew them."""

import copy
import math

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.compiled.lanes import aligned_zeros
from pymc_heckbvs.design import Design
from pymc_heckbvs.engines.blanks.covariate_model import Completion
from pymc_heckbvs.engines.blanks.imputation import Predictors, impute
from pymc_heckbvs.engines.blanks.linear import WARM_UP
from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.evidence.correlation.normal_slices import Slice, slices
from pymc_heckbvs.evidence.importance.strata import given_z, proposal_for
from pymc_heckbvs.evidence.importance.weighted import WeightedDraws, systematic
from pymc_heckbvs.posterior.places import RESIDUAL
from pymc_heckbvs.posterior.problem import Problem, column_prior, padded_positions
from pymc_heckbvs.priors import GPrior, Priors
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import ScoringError

_ATTEMPTS = 5
_CANDIDATES = 8  # for each point


class CompletedProblem:
    """`evidence` scores models on the present cells."""

    def __init__(
        self, design: Design, priors: Priors, problem: Problem, rng: np.random.Generator
    ) -> None:
        assert design.cells is not None
        self.design, self.priors, self.rng, self.layout = design, priors, rng, design.cells.layout
        self.completion = Completion.of(design.cells)
        self.log_densities_at_zero: list[float] = []  # of z, whenever several points were drawn
        self._is_g_prior = isinstance(priors.coefficients, GPrior)
        self._last: tuple[Mask, Floats] | None = None
        self._positions = padded_positions(design.selected)[self.layout.rows]
        self._loadings = _loadings(design, problem)
        self._changing = np.flatnonzero(self._loadings.any(axis=1))
        self._others = np.flatnonzero(~self._loadings.any(axis=1))
        self._is_outcome = np.arange(len(problem.columns)) >= problem.places.starts[RESIDUAL]
        self._fixed = problem.flat[np.ix_(self._others, self._positions)]
        self.problem = _with_own_columns(problem)
        impute(self.layout, self.completion, Predictors.none(self.layout), WARM_UP, rng)
        self._write_cells()

    def branch(self, rng: np.random.Generator) -> CompletedProblem:
        """Return a copy that goes its own way."""
        other = copy.copy(self)
        other.rng, other.completion = rng, copy.deepcopy(self.completion)
        other.log_densities_at_zero = []
        other.problem = _with_own_columns(self.problem)
        other.evidence = IntegratedEvidence(other.problem)
        return other

    def draw(self, model: Mask, count: int = 1) -> Floats:
        """Return posterior points for the present cells, and then renew the cells.

        A point has all the problem's columns, and z.
        """
        for _ in range(_ATTEMPTS):
            if (points := self._points(model, count)) is not None:
                self._last = model.copy(), points[self.rng.integers(count)]
                self._draw_cells(*self._last)
                return points
            if self._last:  # very rarely, a set of cells leaves a model beyond scoring
                self._draw_cells(*self._last)
        raise ScoringError("A model's posterior could not be computed once its blanks were filled.")

    def _points(self, model: Mask, count: int) -> Floats | None:
        """Draw z from the quadrature's nodes, and resample from the matched normal there."""
        posterior = self.evidence.posterior_of_z(model)
        if not math.isfinite(posterior.log_marginal):
            return None
        z = posterior.z[systematic(softmax(posterior.log_mass), 1, self.rng)]
        piece = self._slice(model, z)
        if not math.isfinite(piece.node.log_density):
            return None
        log_density = given_z(self.problem, model, piece.node.z)
        propose = proposal_for(self.problem, piece).for_target(log_density, self.rng)
        drawn = WeightedDraws(propose, _CANDIDATES * (count + 3))
        if not math.isfinite(drawn.log_mean):
            return None
        points = np.zeros((count, self.problem.places.z + 1))
        points[:, piece.columns] = drawn.resample(count, self.rng)
        points[:, -1] = piece.node.z
        if count > 1 and math.isfinite(at_zero := self._slice(model, np.zeros(1)).node.log_density):
            self.log_densities_at_zero.append(at_zero - posterior.log_marginal)
        return points

    def _slice(self, model: Mask, z: Floats) -> Slice:
        common = np.flatnonzero(self.problem.prior.term < 0)
        return next(slices(self.problem, model, z, common))

    def _draw_cells(self, model: Mask, point: Floats) -> None:
        by_equation = point[:-1] * [~self._is_outcome, self._is_outcome]
        offsets = np.einsum("ej,jr->re", by_equation[:, self._others], self._fixed, order="C")
        given = Predictors(by_equation @ self._loadings, offsets, float(point[-1]), True)
        # The g-prior depends on the cells, so it has to accept the new ones.
        spare = copy.deepcopy(self.completion) if self._is_g_prior else None
        before = self._log_prior(model, point)
        impute(self.layout, self.completion, given, 1, self.rng)
        self._write_cells()
        if spare and not before - self._log_prior(model, point) < self.rng.standard_exponential():
            self.completion = spare
            self._write_cells()

    def _log_prior(self, model: Mask, point: Floats) -> float:
        columns = self.problem.prior.columns_of(model)
        columns = columns[columns != self.problem.places.tau]
        precision = self.problem.prior.precision[np.ix_(columns, columns)]
        return (
            float(np.linalg.slogdet(precision)[1] - point[columns] @ precision @ point[columns]) / 2
        )

    def _write_cells(self) -> None:
        problem, rows = self.problem, self.layout.rows
        values = np.einsum(
            "jc,rc->jr", self._loadings[self._changing], self.completion.values[rows]
        )
        values[self._is_outcome[self._changing]] *= self.layout.seen[rows]
        problem.flat[np.ix_(self._changing, self._positions)] = values
        if self._is_g_prior:
            self.problem = problem._replace(
                prior=column_prior(problem.flat, self.design, self.priors)
            )
        self.evidence = IntegratedEvidence(self.problem)


def _with_own_columns(problem: Problem) -> Problem:
    columns = aligned_zeros(*problem.columns.shape[:2])
    columns[:] = problem.columns
    return problem._replace(columns=columns)


def _loadings(design: Design, problem: Problem) -> Floats:
    """Return each of the problem's columns that has blanks as a linear function of the cells."""
    assert design.cells is not None
    cells, positions = design.cells, padded_positions(design.selected)
    loadings = np.zeros((len(problem.columns), cells.values.shape[1]))
    for j, term in enumerate(design.terms):
        if term.name in cells.incomplete and term.values.any():
            known = design.table[term.variables[0]].notna().to_numpy()
            known = known & (design.selected | (term.equation == "selection"))
            own, source = problem.prior.term == j, np.r_[0, cells.columns[term.name]]
            targets = problem.flat[np.ix_(own, positions[known])]
            fit = np.linalg.lstsq(cells.values[np.ix_(known, source)], targets.T)[0]
            loadings[np.ix_(own, source)] = fit.T
    return loadings
