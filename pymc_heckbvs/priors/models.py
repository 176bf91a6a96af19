"""Priors on the models.

Each gives a model the log weight `by_size[k] + sum(by_term[j] for j in the model)`,
where k counts its free terms. Forced terms play no part.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from pymc_heckbvs.design.names import TermKey, TermName, find_terms
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import require_between


class LogWeights(NamedTuple):
    by_size: Floats
    by_term: Floats
    instruments: float | None = None  # the paired prior's, if its weight is added


@dataclass(frozen=True)
class BetaBinomial:
    """Terms of both equations enter at one common rate, which is Beta(a, b)."""

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        require_between("a", self.a)
        require_between("b", self.b)

    def log_weights(self, terms: Sequence[TermKey], n_free: int) -> LogWeights:
        size = np.arange(n_free + 1)
        return LogWeights(
            special.betaln(size + self.a, n_free - size + self.b), np.zeros(len(terms))
        )

    def __str__(self) -> str:
        return f"Beta-Binomial({self.a:g}, {self.b:g})"


@dataclass(frozen=True)
class UniformModels:
    """Every model is equally probable."""

    def log_weights(self, terms: Sequence[TermKey], n_free: int) -> LogWeights:
        return LogWeights(np.zeros(n_free + 1), np.zeros(len(terms)))

    def __str__(self) -> str:
        return "uniform"


@dataclass(frozen=True)
class TermProbabilities:
    """Terms enter independently, each with its own probability.

    Parameters
    ----------
    probabilities
        Keyed by a term's name, for both equations, or by (equation, name).
    default
        The probability of the other terms.
    """

    probabilities: Mapping[TermName, float] = field(default_factory=dict)
    default: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "probabilities", dict(self.probabilities))
        require_between("default", self.default, high=1)
        for name, probability in self.probabilities.items():
            require_between(f"The prior probability of {name!r}", probability, high=1)

    def log_weights(self, terms: Sequence[TermKey], n_free: int) -> LogWeights:
        probability = np.full(len(terms), float(self.default))
        # Bare names go first, so that an entry for one equation overrides them.
        for name in sorted(self.probabilities, key=lambda name: not isinstance(name, str)):
            probability[find_terms([name], terms)] = self.probabilities[name]
        return LogWeights(np.zeros(n_free + 1), special.logit(probability))

    def __str__(self) -> str:
        listed = "".join(
            f", {probability:g} for {name if isinstance(name, str) else ' '.join(name)}"
            for name, probability in self.probabilities.items()
        )
        return f"independent terms, probability {self.default:g}{listed}"
