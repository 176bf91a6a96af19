"""What the non-local priors share: their density's form, and how its dispersion is elicited.

A term of k orthonormal columns has the density N(θ; 0, vI) · c · exp(log_factor(‖θ‖²/k)), so that
its coding does not matter. A graph imports PyTensor itself, so that a warm run need not.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from pymc_heckbvs.design.information import Information
from pymc_heckbvs.support.arrays import Floats, Graph
from pymc_heckbvs.support.errors import require_between


class TermDensity(NamedTuple):
    """One term's g, v and log c."""

    dispersion: float
    normal_variance: float
    log_constant: float


@dataclass(frozen=True)
class NonLocalPrior(ABC):
    """The dispersion g is set so that an effect is small with probability `epsilon`.

    That is section 3.3 of Iqbal, Ogundimu and Rubio (2025).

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

    TITLE: ClassVar[str]

    small_outcome_effect: float = 0.1
    small_selection_effect: float = 0.05
    epsilon: float = 0.05

    def __post_init__(self) -> None:
        require_between("small_outcome_effect", self.small_outcome_effect)
        require_between("small_selection_effect", self.small_selection_effect, high=0.5)
        require_between("epsilon", self.epsilon, high=1)

    @staticmethod
    @abstractmethod
    def log_factor(mean_square: Graph, g: Graph, width: Graph) -> Graph:
        """Return the graph of one term's factor."""

    @abstractmethod
    def _small_square(self) -> float:
        """Return the quantile `epsilon` of θ²/g."""

    @abstractmethod
    def log_constant(self, g: float, width: int) -> float:
        """Return log c."""

    def normal_variance(self, g: float, width: int) -> float:
        """Return v."""
        return g

    def small_effect(self, equation: str) -> float:
        """Return it on the scale of θ or α."""
        probit_effect = float(special.ndtri(0.5 + self.small_selection_effect))
        return self.small_outcome_effect if equation == "outcome" else probit_effect

    def dispersion(self, equation: str) -> float:
        """Return g for a term of one column, in a large sample."""
        return self.small_effect(equation) ** 2 / self._small_square()

    def term_density(self, equation: str, width: int, information: Information) -> TermDensity:
        g = self.dispersion(equation)
        return TermDensity(g, self.normal_variance(g, width), self.log_constant(g, width))

    def for_term(self, width: int) -> NonLocalPrior:
        return self

    def precision(self, equation: str, mean_products: Floats) -> Floats:
        """Every term has its own."""
        return np.zeros_like(mean_products)

    def __str__(self) -> str:
        return (
            f"{self.TITLE}, g = {self.dispersion('outcome'):.4g} (outcome) and "
            f"{self.dispersion('selection'):.4g} (selection), epsilon = {self.epsilon:g}"
        )
