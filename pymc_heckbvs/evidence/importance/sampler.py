"""Importance sampling, for the few models whose posterior is too far from normal to match.

They arise when a very skewed outcome drives ρ to ±1, or when one row decides a weak
coefficient. The draws have a fixed seed, so a score still depends on the model alone.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.evidence.correlation.integral import WIDE
from pymc_heckbvs.evidence.correlation.normal_slices import PosteriorOfZ, Slice, slices
from pymc_heckbvs.evidence.importance.pointwise import PointwisePosterior
from pymc_heckbvs.evidence.importance.proposal import Proposal
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support.arrays import Floats, Mask

_BATCH = 1024
_WARM_UP = 2  # batches that only shape the proposal
_TARGET_ERROR = 0.012
_MOST_BATCHES = 200
_LEAST_WEIGHT = 0.01  # of a slice that is sampled
_ANOTHER_SOLUTION = 1.0  # gap in log density between a slice and the integral at the same z


class Correction(NamedTuple):
    """What to add to a log marginal likelihood, and its standard error."""

    value: float
    se: float


class _SliceSampler:
    """Estimates the ratio of a slice's true mass to the one that moment matching gave it."""

    def __init__(
        self, problem: Problem, model: Mask, piece: Slice, rng: np.random.Generator
    ) -> None:
        self.log_posterior = PointwisePosterior(problem, model, piece)
        self.piece, self.rng = piece, rng
        self.proposal = Proposal(
            piece.mean, piece.covariance, problem.prior.has_own_factor(piece.columns)
        )
        self._points: list[Floats] = []
        self._ratios: list[Floats] = []
        for _ in range(_WARM_UP + 1):
            self.extend()

    def extend(self) -> None:
        """Draw another batch. Whenever their number has doubled, refit the proposal."""
        if len(self._ratios).bit_count() == 1:
            self._adapt()
        points, log_proposal = self.proposal.draw(_BATCH, self.rng)
        log_ratios = self.log_posterior(points) - log_proposal - self.piece.log_density
        self._points.append(points)
        self._ratios.append(np.exp(np.minimum(np.nan_to_num(log_ratios, nan=-np.inf), 300)))
        kept = np.ravel(self._ratios[_WARM_UP:] or self._ratios)
        self.ratio, self.variance, self.count = kept.mean(), kept.var() / len(kept), len(kept)

    def _adapt(self) -> None:
        """Move to the weighted draws' moments, as far as their effective number allows."""
        weights = np.concatenate(self._ratios)
        weights = np.minimum(weights, weights.sum() / math.sqrt(len(weights)))  # Ionides (2008)
        weights /= max(weights.sum(), 1e-300)
        centred = np.hstack(self._points) - self.piece.mean[:, None]
        trust = weights.sum() / (1 + 4 * len(centred) * weights @ weights)
        step = trust * centred @ weights
        moments = (1 - trust) * self.piece.covariance + trust * (centred * weights) @ centred.T
        self.proposal = self.proposal._replace(
            mean=self.piece.mean + step, scale=moments - np.outer(step, step)
        )


def _as_integrated(piece: Slice, posterior: PosteriorOfZ) -> Slice:
    """Near ρ = ±1, a t model's moments can match in several ways. Correct the integral's."""
    order = np.argsort(posterior.z)
    z = posterior.z[order]
    log_density = np.interp(piece.z, z, posterior.log_mass[order] - np.log(np.gradient(z)))
    differs = abs(log_density - piece.log_density) > _ANOTHER_SOLUTION
    return piece._replace(log_density=float(log_density)) if differs else piece


def correct(problem: Problem, model: Mask, posterior: PosteriorOfZ) -> Correction:
    if len(problem.prior.columns_of(model)) > WIDE:  # too many dimensions to sample
        return Correction(0.0, math.inf)
    rng = np.random.default_rng(0)
    pieces = slices(
        problem, model, posterior, np.flatnonzero(problem.prior.term < 0), with_skewness=True
    )
    if not problem.family.is_log_concave:
        pieces = (_as_integrated(piece, posterior) for piece in pieces)
    samplers = [
        _SliceSampler(problem, model, piece, rng)
        for piece in pieces
        if piece.weight > _LEAST_WEIGHT and math.isfinite(piece.log_density)
    ]
    weights = np.array([sampler.piece.weight for sampler in samplers])
    for _ in range(_MOST_BATCHES):
        ratio = weights @ [sampler.ratio for sampler in samplers]
        if not (ratio > 0 and weights.sum() > 0.5):
            return Correction(0.0, math.inf)
        variances = weights**2 * [sampler.variance for sampler in samplers]
        error = math.sqrt(variances.sum()) / ratio
        if error < _TARGET_ERROR:
            break
        samplers[(variances / [sampler.count for sampler in samplers]).argmax()].extend()
    return Correction(math.log(ratio / weights.sum()), error)
