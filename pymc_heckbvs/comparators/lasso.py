"""The adaptive LASSO of Ogundimu (2022), on a quadratic approximation of the likelihood.

The approximation is in (α, β, log σ, atanh ρ), at the maximum-likelihood estimate. A term of
k columns has the group penalty k‖b‖/‖b̂‖, so its coding does not matter.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.classical.least_squares import two_step
from pymc_heckbvs.classical.likelihood import Likelihood, Peak
from pymc_heckbvs.comparators.descent import Objective, descend
from pymc_heckbvs.comparators.results import LassoPath
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.estimates.one_model import OneModel
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.posterior.places import RESIDUAL, Places
from pymc_heckbvs.search import Diagnostics, ModelPosterior, ModelSpace, Settings
from pymc_heckbvs.search.posterior import Findings
from pymc_heckbvs.search.space import with_margins
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import InputError, ScoringError, require_count

_LEAST_PENALTY = 0.01  # a term leaves near λ = t², so this drops only those with |t| < 0.1
_RIGID = 1e18
_MOST_PENALTIES = 10_000


class Approximation(NamedTuple):
    """The estimate and its covariance in (α, β, log σ, z), and each coordinate's free term."""

    estimate: Floats
    covariance: Floats
    term: Indices  # -1 if it is not penalised
    places: Places

    @classmethod
    def at(cls, peak: Peak, term: Indices, places: Places) -> Approximation:
        outcome, scale, tau = places.coefficients(RESIDUAL), places.tau, peak.point[places.tau]
        estimate, jacobian = peak.point.copy(), np.eye(len(peak.point))
        estimate[outcome], estimate[scale] = estimate[outcome] / tau, -math.log(tau)
        jacobian[outcome] /= tau
        jacobian[outcome, scale], jacobian[scale, scale] = -estimate[outcome] / tau, -1 / tau
        covariance = jacobian @ np.linalg.solve(peak.curvature, jacobian.T)
        return cls(estimate, covariance, term, places)

    def objective(self) -> Objective:
        """Leave out the coordinates without a penalty, which follow the others linearly."""
        own = self.term >= 0
        curvature, estimate = np.linalg.inv(self.covariance[np.ix_(own, own)]), self.estimate[own]
        edges = np.flatnonzero(np.diff(self.term[own], prepend=-1, append=-1))
        spans = np.column_stack([edges[:-1], edges[1:]])
        weights = [(b - a) / np.linalg.norm(estimate[a:b]) for a, b in spans]
        bounds = [np.linalg.eigvalsh(curvature[a:b, a:b])[-1] for a, b in spans]
        return Objective(curvature, estimate, spans, np.array(weights), np.array(bounds))

    def path(self, count: int) -> tuple[Floats, Floats]:
        """Return penalties, down from the least that drops every term, and their solutions."""
        objective, own = self.objective(), self.term >= 0
        pull = objective.curvature @ objective.estimate
        lengths = np.array([np.linalg.norm(pull[a:b]) for a, b in objective.spans])
        largest = (1 + 1e-6) * np.max(lengths / objective.weights, initial=100 * _LEAST_PENALTY)
        penalties = np.geomspace(largest, _LEAST_PENALTY, count)
        path = np.empty((count, own.sum()))
        if not descend(objective, penalties, path):
            raise ScoringError("The LASSO did not converge. Are some terms nearly collinear?")
        shifts = (path - objective.estimate) @ objective.curvature @ self.covariance[own]
        solutions = self.estimate + shifts
        solutions[:, own] = path
        return penalties, solutions

    def as_points(self, solutions: Floats) -> Floats:
        """Go back to (α, θ, τ, z)."""
        points, tau = solutions.copy(), np.exp(-solutions[:, [self.places.tau]])
        points[:, [self.places.tau]] = tau
        points[:, self.places.coefficients(RESIDUAL)] *= tau
        return points


def _origin(likelihood: Likelihood) -> tuple[Peak, str]:
    """No quadratic describes the likelihood at ρ = ±1. Return a place where one does, in words."""
    peaks = likelihood.maxima()
    if not peaks[0].is_at_bound:
        return peaks[0], "the maximum of the likelihood"
    for peak in peaks:
        if not peak.is_at_bound:
            return peak, "a local maximum, because the likelihood is highest at rho = ±1"
    rho = float(np.clip(two_step(likelihood.design, likelihood.problem, 0.95).rho, -0.9, 0.9))
    held = likelihood.profile_at(math.atanh(rho))
    held.curvature[-1, -1] = _RIGID
    return held, (
        f"the maximum with rho held at its two-step estimate, {rho:.2f}, because the likelihood "
        "rises all the way to rho = ±1"
    )


def approximate(likelihood: Likelihood, space: ModelSpace) -> tuple[Approximation, str]:
    (peak, origin), term = _origin(likelihood), np.append(likelihood.problem.prior.term, -1)
    free = np.where(np.append(space.forced, True)[term], -1, term)
    return Approximation.at(peak, free, likelihood.problem.places), origin


def adaptive_lasso(engine: Engine, count: int) -> Search:
    require_count("penalties", count, least=2)
    if count > _MOST_PENALTIES:
        raise InputError(f"penalties can be at most {_MOST_PENALTIES:,}.")
    engine.design.family.require("adaptive_lasso()")
    alone = OneModel.full(engine).set_up("paper", "adaptive_lasso")
    likelihood, space = Likelihood(alone.design, alone.problem), engine.space
    approximation, origin = approximate(likelihood, space)
    penalties, solutions = approximation.path(count)
    points = approximation.as_points(solutions)
    log_likelihoods = likelihood.at(points)
    bic = (solutions != 0).sum(axis=1) * math.log(alone.design.n_rows) - 2 * log_likelihoods

    is_in = (solutions != 0) @ (approximation.term[:, None] == np.arange(len(space.forced)))
    # An interaction's columns are made from its margins', so it brings them in.
    models = np.array([with_margins(mask | space.forced, space.needs) for mask in is_in])
    is_allowed = models[:, space.free].sum(axis=1) <= space.max_size
    chosen = int(np.nanargmin(np.where(is_allowed, bic, np.inf)))
    path = LassoPath(penalties, points, models, log_likelihoods, bic)
    posterior = _as_posterior(models[chosen], space, count)
    own = {"path": path._asdict(), "chosen": chosen, "origin": origin}
    return Search(engine, "", Settings(), posterior, own=own)


def _as_posterior(model: Mask, space: ModelSpace, count: int) -> ModelPosterior:
    zeros = np.zeros(len(model))
    diagnostics = Diagnostics("adaptive lasso", "converged", models_scored=count)
    findings = Findings(zeros + model, zeros, zeros + 1, model[None], np.ones(1))
    prior = np.where(space.forced, 1.0, np.nan)
    return ModelPosterior(findings, np.full(1, np.nan), prior, model[None][:0], diagnostics)
