"""Find every local maximum of the likelihood, along its profile in z = atanh ρ."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from pymc_heckbvs.design import Design
from pymc_heckbvs.design.equation import columns_in
from pymc_heckbvs.posterior.density import density_of, log_posteriors
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.newton import mode_given_z
from pymc_heckbvs.posterior.places import INDEX, NO_SCALE, RESIDUAL
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError, ScoringError

# Zero is left out: with intercepts alone, the profile is always stationary there.
_GRID = np.r_[0.05:3:0.15, 3.25:5:0.25, 5:9.1:0.5]
_VALLEY, _VALLEY_PER_ROW = 50.0, 0.1  # a fall that no mode nearer ρ = ±1 makes up for
_TETHER = 1e-6  # a precision that keeps the shape finite where the likelihood rises to ν = ∞
_LEVEL = 1e-6  # a slope near ρ = ±1 that is only rounding
_EXACT = 1e6  # the outcome's spread over that of its residuals
_UNBOUNDED = 300.0  # standard error of a standardised coefficient that has no finite estimate


class Peak(NamedTuple):
    """The likelihood's maximum at one z."""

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


class Likelihood:
    """The log posterior under flat priors."""

    def __init__(self, design: Design, problem: Problem) -> None:
        self.design, self.places = design, problem.places
        precision, zeros = np.zeros_like(problem.prior.precision), np.zeros(self.places.z)
        precision[self.places.shapes, self.places.shapes] = _TETHER
        self.problem = problem._replace(
            prior=problem.prior._replace(precision=precision, dispersion=zeros),
            scale_prior=(1.0, 0.0, 0.0),
            correlation_prior=(0.0, 0.0, 0.0),
        )
        self.model = np.ones(len(design.terms), dtype=bool)
        self._density = density_of(self.problem, self.model)
        self._constant = self._density.log_constant + design.n_selected * math.log(design.y_scale)
        if design.n_selected <= self.places.z - self.places.starts[RESIDUAL]:
            raise InputError(
                f"{design.n_selected} selected rows are too few for a classical fit of "
                f"{1 + len(columns_in(design.outcome.terms))} outcome coefficients."
            )
        # At ρ = 0 the model is a probit and a least-squares fit.
        self.independent = self._climb(1.0 * (self.places.columns == self.places.tau), 0.0)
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
        return log_posteriors(self.problem, self._density, points) - self._constant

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
        start[self.places.shapes] = start[self.places.shapes].clip(-3, 3)
        return self._climb(start, z)

    def _climb(self, start: Floats, z: float) -> Peak:
        height, point, slope, curvature = mode_given_z(
            self.problem, self.model, np.append(start, z)
        )
        if self.places.tau != NO_SCALE and not point[self.places.tau] < _EXACT:
            raise InputError("The outcome's terms fit it exactly, so no classical estimate exists.")
        if math.isnan(height):
            raise ScoringError(f"The likelihood has no maximum at rho = {math.tanh(z):.4f}.")
        slope = z * _LEVEL if abs(z) > 3 and abs(slope) < _LEVEL else slope
        return Peak(point, height - self._constant, slope, symmetric(curvature))

    def _require_finite_estimates(self) -> None:
        probits = {"Selection": INDEX}
        if self.design.family.is_binary:
            probits["The outcome"] = RESIDUAL
        for subject, predictor in probits.items():
            own = self.places.coefficients(predictor)
            values, vectors = np.linalg.eigh(self.independent.curvature[own, own])
            unbounded = np.abs(vectors[:, values < _UNBOUNDED**-2]).sum(axis=1) > 0.01
            terms = np.unique(self.problem.prior.term[own][unbounded])
            if names := [repr(self.design.terms[j].name) for j in terms if j >= 0]:
                raise InputError(
                    f"{subject} is perfectly predicted in some rows by {', '.join(names)}, so no "
                    "classical estimate exists. coefficients() works, because of its prior."
                )
