"""Find every local maximum of the likelihood, along its profile in z = atanh ρ."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.equation import columns_in
from pymc_heckbvs.evidence.importance.pointwise import taylor_expansion
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.problem import Problem, padded_positions
from pymc_heckbvs.priors.nuisance import HeldScale
from pymc_heckbvs.sampling.density import Density, row_log_likelihoods
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError, ScoringError

# Zero is left out: with intercepts alone, the profile is always stationary there.
_GRID = np.r_[0.05:3:0.15, 3.25:5:0.25, 5:9.1:0.5]
_MAX_STEPS = 300
_VALLEY, _VALLEY_PER_ROW = 50.0, 0.1  # a fall that no mode nearer ρ = ±1 makes up for
_TETHER = 1e-6  # a precision that keeps the shape finite where the likelihood rises to ν = ∞
_LEVEL = 1e-6  # a slope near ρ = ±1 that is only rounding
_EXACT = 1e6  # the outcome's spread over that of its residuals
_UNBOUNDED = 300.0  # standard error of a standardised coefficient that has no finite estimate


class Peak(NamedTuple):
    """The likelihood's maximum at one z. The derivatives are in (α₀, α, θ₀, θ, τ, z)."""

    point: Floats
    log_likelihood: float
    slope: float  # of the profile
    curvature: Floats

    @property
    def z(self) -> float:
        return float(self.point[-1])

    @property
    def is_at_bound(self) -> bool:
        return bool(abs(self.z) == _GRID[-1])


def _newton_step(curvature: Floats, gradient: Floats) -> Floats:
    """Leave a flat direction alone, as under separation, and go uphill along a convex one."""
    root, failure = linalg.lapack.dpotrf(curvature, lower=True)
    if not failure and root.diagonal().min() > 1e-6 * root.diagonal().max():
        return np.asarray(linalg.lapack.dpotrs(root, gradient, lower=True)[0])
    values, vectors = np.linalg.eigh(curvature)
    kept = np.abs(values) > 1e-15 * np.abs(values).max()
    return np.asarray(vectors[:, kept] @ (gradient @ vectors[:, kept] / np.abs(values[kept])))


class Likelihood:
    def __init__(self, design: Design, problem: Problem) -> None:
        precision, family = np.zeros_like(problem.prior.precision), design.family
        self._shapes = family.places_of_shapes(tau=-1)
        precision[self._shapes, self._shapes] = _TETHER
        scale = HeldScale.hyperparameters if family.is_binary else (1.0, 0.0, 0.0)
        flat = problem.prior._replace(precision=precision)
        self.problem = problem._replace(prior=flat, nuisance_prior=(*scale, 0.0, 0.0, 0.0))
        self.with_prior = problem
        self.design, self.model = design, np.ones(len(design.terms), dtype=bool)
        if design.n_selected <= len(problem.columns) - problem.outcome_start:
            raise InputError(
                f"{design.n_selected} selected rows are too few for a classical fit of "
                f"{1 + len(columns_in(design.outcome.terms))} outcome coefficients."
            )
        # At ρ = 0 the model is a probit and a least-squares fit.
        self.independent = self._climb(np.eye(len(problem.columns))[-1], 0.0)
        self._require_finite_estimates()

    def maxima(self) -> list[Peak]:
        """Return the local maxima, highest first. One at a bound stands for ρ = ±1."""
        profile = [*self._walk(-1)[::-1], *self._walk(1)]
        peaks = [
            end for end in (profile[0], profile[-1]) if end.is_at_bound and end.slope * end.z > 0
        ]
        for left, right in itertools.pairwise(profile):
            if left.slope > 0 >= right.slope:
                peaks.append(self._peak_between(left, right))
        if not peaks:
            raise ScoringError("The likelihood's maximum could not be found.")
        return sorted(peaks, key=lambda peak: -peak.log_likelihood)

    def profile_at(self, z: float) -> Peak:
        return self._from(self.independent, z)

    def at(self, points: Floats) -> Floats:
        """Return the log-likelihood at each row, in the outcome's units."""
        density = Density.of(self.with_prior, self.model)
        values = np.empty((1, self.design.n_rows))
        positions, totals = padded_positions(self.design.selected), []
        for point in points:
            row_log_likelihoods(density, positions, self.design.y_scale, point[None].copy(), values)
            totals.append(values.sum())
        return np.array(totals)

    def _walk(self, direction: int) -> list[Peak]:
        path, depth = [self.independent], _VALLEY + _VALLEY_PER_ROW * self.design.n_selected
        for z in direction * _GRID:
            path.append(self._from(path[-1], z))
            fall = max(peak.log_likelihood for peak in path) - path[-1].log_likelihood
            if abs(z) > 2.5 and fall > depth:
                break
        return path[1:]

    def _peak_between(self, left: Peak, right: Peak) -> Peak:
        def slope(z: float) -> float:
            return {left.z: left.slope, right.z: right.slope}.get(z) or self._from(left, z).slope

        return self._from(left, optimize.brentq(slope, left.z, right.z, xtol=1e-10))

    def _from(self, peak: Peak, z: float) -> Peak:
        start = peak.point[:-1].copy()
        # Further out, the likelihood is too flat to come back.
        start[self._shapes] = start[self._shapes].clip(-3, 3)
        return self._climb(start, z)

    def _climb(self, point: Floats, z: float) -> Peak:
        """Newton's method. For fixed z the log-likelihood is concave, or nearly so."""
        value, gradient, curvature = self._expand(point, z)
        for _ in range(_MAX_STEPS):
            step = _newton_step(curvature[:-1, :-1], gradient[:-1])
            rise = float(step @ gradient[:-1]) / 2
            if rise < 1e-9 + 1e-14 * abs(value):
                units = self.design.n_selected * math.log(self.design.y_scale)
                slope = gradient[-1] - curvature[-1, :-1] @ step
                slope = z * _LEVEL if abs(z) > 3 and abs(slope) < _LEVEL else slope
                return Peak(np.append(point + step, z), value + rise - units, slope, curvature)
            for halvings in range(50):
                trial = point + step / 2**halvings
                if (expansion := self._expand(trial, z))[0] > value:
                    break
            point, (value, gradient, curvature) = trial, expansion
        raise ScoringError(
            f"The likelihood has no maximum at rho = {math.tanh(z):.4f}. Do the outcome's "
            "terms fit it exactly?"
        )

    def _expand(self, point: Floats, z: float) -> tuple[float, Floats, Floats]:
        value, gradient, curvature = taylor_expansion(self.problem, self.model, point.copy(), z)
        return value, gradient, symmetric(curvature)

    def _require_finite_estimates(self) -> None:
        if self.independent.point[-2] > _EXACT:
            raise InputError("The outcome's terms fit it exactly, so no classical estimate exists.")
        start, is_binary = self.problem.outcome_start, self.design.family.is_binary
        probits = {"Selection": slice(0, start)} | (
            {"The outcome": slice(start, -2)} if is_binary else {}
        )
        for subject, own in probits.items():
            values, vectors = np.linalg.eigh(self.independent.curvature[own, own])
            unbounded = np.abs(vectors[:, values < _UNBOUNDED**-2]).sum(axis=1) > 0.01
            terms = np.unique(np.append(self.problem.prior.term, -1)[own][unbounded])
            if names := [repr(self.design.terms[j].name) for j in terms if j >= 0]:
                raise InputError(
                    f"{subject} is perfectly predicted in some rows by {', '.join(names)}, so no "
                    "classical estimate exists. coefficients() works, because of its prior."
                )
