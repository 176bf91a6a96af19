"""Priors on the standardised coefficients: θ = β/σ for the outcome, α for selection.

Each is a normal prior, given by its precision matrix. The MOM prior multiplies that
by one factor for each term, which vanishes at zero.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_heckbvs.arrays import Floats
from pymc_heckbvs.errors import require_between

INTERCEPT_SD = 10.0


@dataclass(frozen=True)
class MOMPrior:
    """The non-local moment prior, with density (θ²/g) N(θ; 0, g) for each coefficient.

    The dispersion g is set so that an effect is small with probability `epsilon`, as
    in section 3.3 of Iqbal, Ogundimu and Rubio (2025). A term of k orthonormal
    columns has the factor ‖θ‖²/(kg).

    Parameters
    ----------
    small_outcome_effect
        A small change in the outcome, in error standard deviations, for one standard
        deviation of a covariate.
    small_selection_effect
        A small change in the probability of selection, likewise.
    epsilon
        The prior probability that an effect in the model is smaller than that.
    """

    small_outcome_effect: float = 0.1
    small_selection_effect: float = 0.05
    epsilon: float = 0.05

    def __post_init__(self) -> None:
        require_between("small_outcome_effect", self.small_outcome_effect)
        require_between("small_selection_effect", self.small_selection_effect, high=0.5)
        require_between("epsilon", self.epsilon, high=1)

    def dispersion(self, equation: str) -> float:
        """Return g. Under this prior θ²/g is chi-squared with three degrees of freedom."""
        probit_effect = special.ndtri(0.5 + self.small_selection_effect)
        small = self.small_outcome_effect if equation == "outcome" else probit_effect
        return float(small**2 / special.chdtri(3, 1 - self.epsilon))

    def precision(self, equation: str, mean_products: Floats) -> Floats:
        return np.eye(len(mean_products)) / self.dispersion(equation)

    def __str__(self) -> str:
        return (
            f"MOM, g = {self.dispersion('outcome'):.4g} (outcome) and "
            f"{self.dispersion('selection'):.4g} (selection), epsilon = {self.epsilon:g}"
        )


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


type CoefficientPrior = MOMPrior | GPrior | PopulationGPrior | VaguePrior
