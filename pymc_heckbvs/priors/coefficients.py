"""Priors on the standardised coefficients: θ = β/σ for the outcome, α for selection.

Each is a normal prior, given by its precision matrix. A non-local prior multiplies that
by one factor for each term, which vanishes at zero. `for_term` returns the non-local prior, if
any, that a term of some width has to itself.
"""

from dataclasses import dataclass, field

import numpy as np

from pymc_heckbvs.priors.non_local import NonLocalPrior
from pymc_heckbvs.priors.scaled import ScaledPrior
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import require_between

INTERCEPT_SD = 10.0
MANY_COLUMNS = 9  # ten levels, from which their variance can be estimated


@dataclass(frozen=True)
class GPrior:
    """Zellner's local prior, N(0, g · rows · (XᵀX)⁻¹), with one g for each equation."""

    g_outcome: float = 1.0
    g_selection: float = 1.0

    def __post_init__(self) -> None:
        require_between("g_outcome", self.g_outcome)
        require_between("g_selection", self.g_selection)

    def g(self, equation: str) -> float:
        return self.g_outcome if equation == "outcome" else self.g_selection

    def precision(self, equation: str, mean_products: Floats) -> Floats:
        return mean_products / self.g(equation)

    def for_term(self, width: int) -> NonLocalPrior | None:
        return None

    def __str__(self) -> str:
        return f"g-prior, g = {self.g_outcome:g} (outcome) and {self.g_selection:g} (selection)"


@dataclass(frozen=True)
class ShrinkingGPrior(GPrior):
    """For estimation. A term of many columns is a random effect, under the prior `wide`."""

    wide: ScaledPrior = field(kw_only=True)

    def for_term(self, width: int) -> NonLocalPrior | None:
        return self.wide if width >= MANY_COLUMNS else None


@dataclass(frozen=True)
class PopulationGPrior:
    """For linear models: β ~ N(0, g σ² V⁻¹), where V is the covariates' population covariance.

    This is the prior of Castellanos et al. (2022). Unlike Zellner's, it does not depend on
    cells that may be blank. V has Jeffreys's prior.

    Parameters
    ----------
    g
        The prior variance of an effect of one standard deviation, over σ².
    heavy_tailed
        Divide g by a chi-squared with one degree of freedom, as Zellner and Siow (1980) do.
    total_effects
        Give each term of several columns the `ScaledPrior` instead.
    """

    g: float = 1.0
    heavy_tailed: bool = False
    total_effects: bool = False

    def __post_init__(self) -> None:
        require_between("g", self.g)

    def for_term(self, width: int) -> NonLocalPrior | None:
        return ScaledPrior() if self.total_effects and width > 1 else None

    def __str__(self) -> str:
        mixing = ", divided by a chi-squared(1)" * self.heavy_tailed
        wide = "; the scaled prior for a term of several columns" * self.total_effects
        return (
            f"N(0, g sigma^2 / V) for the population's covariance V; g = {self.g:g}{mixing}{wide}"
        )


@dataclass(frozen=True)
class VaguePrior:
    """The intercepts' prior for every coefficient. It is for estimation, not selection."""

    def precision(self, equation: str, mean_products: Floats) -> Floats:
        return np.eye(len(mean_products)) / INTERCEPT_SD**2

    def for_term(self, width: int) -> NonLocalPrior | None:
        return None


type CoefficientPrior = NonLocalPrior | GPrior | PopulationGPrior | VaguePrior
