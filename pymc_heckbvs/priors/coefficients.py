"""Priors on the standardised coefficients: θ = β/σ for the outcome, α for selection.

Each is a normal prior, given by its precision matrix. A non-local prior multiplies that
by one factor for each term, which vanishes at zero.
"""

from dataclasses import dataclass

import numpy as np

from pymc_heckbvs.arrays import Floats
from pymc_heckbvs.errors import require_between
from pymc_heckbvs.priors.non_local import NonLocalPrior

INTERCEPT_SD = 10.0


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

    def __str__(self) -> str:
        return f"g-prior, g = {self.g_outcome:g} (outcome) and {self.g_selection:g} (selection)"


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
    """

    g: float = 1.0
    heavy_tailed: bool = False

    def __post_init__(self) -> None:
        require_between("g", self.g)

    def __str__(self) -> str:
        mixing = ", divided by a chi-squared(1)" * self.heavy_tailed
        return f"N(0, g sigma^2 / V) for the population's covariance V; g = {self.g:g}{mixing}"


@dataclass(frozen=True)
class VaguePrior:
    """The intercepts' prior for every coefficient. It is for estimation, not selection."""

    def precision(self, equation: str, mean_products: Floats) -> Floats:
        return np.eye(len(mean_products)) / INTERCEPT_SD**2


type CoefficientPrior = NonLocalPrior | GPrior | PopulationGPrior | VaguePrior
