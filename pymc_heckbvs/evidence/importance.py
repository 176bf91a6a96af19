"""Importance sampling, for the few models whose posterior is too far from normal to match.

They arise when a very skewed outcome drives ρ to ±1, or when one row decides a weak
coefficient. The draws have a fixed seed, so a score still depends on the model alone.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.evidence.pointwise import PointwisePosterior
from pymc_heckbvs.evidence.problem import Problem
from pymc_heckbvs.evidence.slices import PosteriorOfZ, Slice, slices

_DEGREES = 8
_BATCH = 1024
_TARGET_ERROR = 0.012
_MOST_BATCHES = 160
_LARGEST_ERROR = 0.1


class _Proposal(NamedTuple):
    """A multivariate t."""

    mean: Floats
    scale: Floats

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a batch of points, one in each column, and their log densities."""
        size, root = len(self.mean), np.linalg.cholesky(self.scale)
        half = rng.standard_normal((size, _BATCH // 2)) / np.sqrt(
            rng.chisquare(_DEGREES, _BATCH // 2) / _DEGREES
        )
        whitened = np.hstack([half, -half])
        constant = (
            math.lgamma((_DEGREES + size) / 2)
            - math.lgamma(_DEGREES / 2)
            - size / 2 * math.log(_DEGREES * math.pi)
        )
        log_density = -(_DEGREES + size) / 2 * np.log1p((whitened**2).sum(axis=0) / _DEGREES)
        return self.mean[:, None] + root @ whitened, log_density + constant - np.log(
            np.diag(root)
        ).sum()


class _SliceSampler:
    """Estimates the ratio of a slice's true mass to the one that moment matching gave it."""

    def __init__(
        self, problem: Problem, model: Mask, piece: Slice, rng: np.random.Generator
    ) -> None:
        self.log_posterior, self.piece, self.rng = (
            PointwisePosterior(problem, model, piece),
            piece,
            rng,
        )
        self.proposal = _Proposal(piece.mean, piece.covariance)
        for _ in range(3):
            self._adapt()
        self.ratios = self._weighted_draws()[1]

    def _weighted_draws(self) -> tuple[Floats, Floats]:
        points, log_proposal = self.proposal.draw(self.rng)
        log_ratios = self.log_posterior(points) - log_proposal - self.piece.log_density
        return points, np.exp(np.minimum(np.nan_to_num(log_ratios, nan=-np.inf), 300))

    def _adapt(self) -> None:
        """Move to the weighted draws' moments, as far as their effective number allows."""
        points, ratios = self._weighted_draws()
        weights = ratios / ratios.sum()
        trust = 1 / (1 + 4 * len(points) * weights @ weights)
        centred = points - self.proposal.mean[:, None]
        step = trust * centred @ weights
        scale = (
            (1 - trust) * self.proposal.scale
            + trust * (centred * weights) @ centred.T
            - np.outer(step, step)
        )
        self.proposal = _Proposal(self.proposal.mean + step, scale)

    def extend(self) -> None:
        self.ratios = np.concatenate([self.ratios, self._weighted_draws()[1]])


def log_correction(problem: Problem, model: Mask, posterior: PosteriorOfZ) -> float | None:
    """Return what to add to the log marginal likelihood; None if sampling cannot tell."""
    rng = np.random.default_rng(0)
    pieces = slices(
        problem, model, posterior, np.flatnonzero(problem.prior.term < 0), with_skewness=True
    )
    samplers = [
        _SliceSampler(problem, model, piece, rng) for piece in pieces if piece.weight > 0.003
    ]
    weights = np.array([sampler.piece.weight for sampler in samplers])
    for extended in range(_MOST_BATCHES):
        ratio = weights @ [sampler.ratios.mean() for sampler in samplers]
        counts = np.array([len(sampler.ratios) for sampler in samplers])
        variances = weights**2 * [sampler.ratios.var() for sampler in samplers] / counts
        error = math.sqrt(variances.sum()) / ratio
        if not _TARGET_ERROR < error < _LARGEST_ERROR * math.sqrt(_MOST_BATCHES / (extended + 4)):
            break
        samplers[(variances / counts).argmax()].extend()
    return math.log(ratio / weights.sum()) if error < _LARGEST_ERROR else None
