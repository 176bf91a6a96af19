"""Priors on the parameters that every model has: τ = 1/σ and ρ.

Each gives its `hyperparameters` in `densities.py`, and the constant left out there.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from scipy import special

from pymc_heckbvs.support.errors import InputError, require_between


@dataclass(frozen=True)
class GammaScale:
    """1/σ ~ Gamma(shape, rate), with σ in standard deviations of the observed outcome."""

    shape: float = 1.0
    rate: float = 1.0

    def __post_init__(self) -> None:
        require_between("shape", self.shape)
        require_between("rate", self.rate)

    @property
    def hyperparameters(self) -> tuple[float, ...]:
        return self.shape, self.rate, 0.0

    @property
    def log_constant(self) -> float:
        return self.shape * math.log(self.rate) - math.lgamma(self.shape)

    def __str__(self) -> str:
        return f"1/sigma ~ Gamma({self.shape:g}, {self.rate:g})"


@dataclass(frozen=True)
class ReferenceScale:
    """The improper prior 1/σ: the Gamma density with no shape, rate or constant."""

    hyperparameters: ClassVar[tuple[float, ...]] = 0.0, 0.0, 0.0
    log_constant: ClassVar[float] = 0.0

    def require_proper_posterior(self, n_selected: int, outcome_columns: int) -> None:
        """Check Proposition 2 of Iqbal, Ogundimu and Rubio (2025) for the largest model."""
        if n_selected < outcome_columns + 2:
            raise InputError(
                f"With {outcome_columns} outcome columns, the 1/sigma prior needs at least "
                f"{outcome_columns + 2} selected rows for a proper posterior; there are "
                f"{n_selected}. Use the Gamma prior, fewer terms or a cap on model size."
            )

    def __str__(self) -> str:
        return "p(sigma) proportional to 1/sigma"


@dataclass(frozen=True)
class LogNormalScale:
    """log τ ~ N(0, 1)."""

    hyperparameters: ClassVar[tuple[float, ...]] = 0.0, 0.0, 1.0
    log_constant: ClassVar[float] = -math.log(2 * math.pi) / 2


type ScalePrior = GammaScale | ReferenceScale | LogNormalScale


@dataclass(frozen=True)
class BetaCorrelation:
    """(ρ + 1)/2 ~ Beta(a, b)."""

    a: float = 0.5
    b: float = 0.5

    def __post_init__(self) -> None:
        require_between("a", self.a)
        require_between("b", self.b)

    @property
    def hyperparameters(self) -> tuple[float, ...]:
        return self.a, self.b, 0.0

    @property
    def log_constant(self) -> float:
        return math.log(2) - float(special.betaln(self.a, self.b))

    @property
    def log_density_at_zero(self) -> float:
        return self.log_constant - (self.a + self.b) * math.log(2)

    def __str__(self) -> str:
        return f"(rho + 1)/2 ~ Beta({self.a:g}, {self.b:g})"


@dataclass(frozen=True)
class NormalCorrelation:
    """atanh ρ ~ N(0, 1)."""

    hyperparameters: ClassVar[tuple[float, ...]] = 0.0, 0.0, 1.0
    log_constant: ClassVar[float] = -math.log(2 * math.pi) / 2
    log_density_at_zero: ClassVar[float] = log_constant


type CorrelationPrior = BetaCorrelation | NormalCorrelation
