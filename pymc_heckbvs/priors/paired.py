"""A prior on the models that learns how often a variable acts in both equations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_heckbvs.arrays import Floats
from pymc_heckbvs.design.names import TermKey
from pymc_heckbvs.priors.models import LogWeights


@dataclass(frozen=True)
class PairedModels:
    """With probability κ, a term's two copies enter or leave together; otherwise independently.

    Either way they enter at the rate π, and π and κ are uniform::

        P(both) = κπ + (1 − κ)π²        P(only this one) = (1 − κ)π(1 − π)

    A term that is free in one equation only has the rate π. With κ = 0, or in a linear model,
    this is the Beta-Binomial(1, 1) prior.
    """

    def log_weights(self, terms: Sequence[TermKey], n_free: int) -> LogWeights:
        return LogWeights(np.zeros(n_free + 1), np.zeros(len(terms)), is_paired=True)

    def __str__(self) -> str:
        return "paired equations, with a uniform rate and a uniform share of tied terms"


def quadrature(n_pairs: int, n_single: int) -> tuple[Floats, Floats, Floats]:
    """Return nodes of κ, their log weights, and at each the log chances of a term's five states.

    Those are a pair's neither, one and both, and then a single term's out and in.
    """
    rate, by_rate = _gauss_legendre(2 * n_pairs + n_single)
    tied, by_tied = _gauss_legendre(n_pairs + 1)
    pi, kappa = (grid.ravel() for grid in np.meshgrid(rate, tied))
    apart = 1 - kappa
    neither, both = (1 - pi) * (kappa + apart * (1 - pi)), pi * (kappa + apart * pi)
    chances = np.column_stack([neither, apart * pi * (1 - pi), both, 1 - pi, pi])
    return kappa, np.log(np.outer(by_tied, by_rate).ravel()), np.log(chances)


def _gauss_legendre(degree: int) -> tuple[Floats, Floats]:
    """On [0, 1]. The nodes crowd as a binomial's peak narrows, so about √degree will do."""
    nodes, weights = special.roots_legendre(min(degree // 2, 4 * math.isqrt(degree)) + 1)
    return (nodes + 1) / 2, weights / 2
