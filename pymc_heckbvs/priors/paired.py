"""A prior on the models that learns how often a variable acts in both equations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_heckbvs.design.names import TermKey
from pymc_heckbvs.priors.models import LogWeights
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import require_between

_CHANCE_OF_CROWDING = 0.01


@dataclass(frozen=True)
class PairedModels:
    """κ, from −1 to 1, says whether a term tends to act in one equation only or in both.

    Its two copies enter independently at the rate π, except with probability abs(κ). They are then
    tied: the term enters at the rate π, and if κ is positive it enters both equations, except that
    a share ι are instruments and stay out of the outcome. If κ is negative, it enters one of the
    two, each as often. π and κ are uniform.

    A term that is free in one equation only has the rate π. In a linear model, this is the
    Beta-Binomial(1, 1) prior. If the outcome is offered more terms than half its rows, π leans
    towards zero instead, so that a model that large has a prior probability of about 1%.

    Parameters
    ----------
    instruments
        ι. However many terms act in both equations, the odds that one which drives selection also
        drives the outcome stay near or below (1 − ι)/ι.
    """

    instruments: float = 0.12

    def __post_init__(self) -> None:
        require_between("instruments", self.instruments, high=1)

    def log_weights(self, terms: Sequence[TermKey], n_free: int) -> LogWeights:
        return LogWeights(np.zeros(n_free + 1), np.zeros(len(terms)), self.instruments)

    def __str__(self) -> str:
        return f"paired equations, with {self.instruments:.0%} of tied terms as instruments"


def sparsity(n_terms: int, n_rows: int) -> float:
    """Return b, for π ~ Beta(1, b). A model with a term for nearly every row can fit any noise."""
    if 2 * n_terms <= n_rows:
        return 1.0
    b = math.log(_CHANCE_OF_CROWDING) / math.log1p(-n_rows / (2 * n_terms))
    return min(max(b, 1.0), 1000.0)  # beyond that, Gauss's weights overflow


def quadrature(
    n_pairs: int, n_single: int, instruments: float, b: float
) -> tuple[Floats, Floats, Floats]:
    """Return nodes of κ, their log weights, and at each the log chances of a term's six states.

    Those are a pair's neither, outcome only, selection only and both; then a single term's out, in.
    """
    rate, by_rate = _gauss_rule(2 * n_pairs + n_single, b)
    tied, by_tied = _gauss_rule(n_pairs + 1, 1.0)
    pi, kappa = (grid.ravel() for grid in np.meshgrid(rate, np.r_[tied, -tied]))
    apart, enters = 1 - np.abs(kappa), np.abs(kappa) * pi
    # Where a tied term goes: to the outcome only, to selection only, or to both.
    shares = np.where(kappa > 0, [[0.0], [instruments], [1 - instruments]], [[0.5], [0.5], [0.0]])
    entered = enters * shares + apart * pi * np.array([1 - pi, 1 - pi, pi])
    chances = np.column_stack([(1 - pi) * (1 - apart * pi), *entered, 1 - pi, pi])
    masses = np.outer(np.tile(by_tied / 2, 2), by_rate)
    return kappa, np.log(masses.ravel()), np.log(chances)


def _gauss_rule(degree: int, b: float) -> tuple[Floats, Floats]:
    """For Beta(1, b). The nodes crowd as a binomial's peak narrows, so about √degree will do."""
    nodes, weights = special.roots_jacobi(min(degree // 2, 4 * math.isqrt(degree)) + 1, b - 1, 0)
    return (nodes + 1) / 2, weights / weights.sum()
