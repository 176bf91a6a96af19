"""Priors on the coefficients, on the scale and correlation, and on the models."""

from dataclasses import dataclass, replace

from pymc_heckbvs.priors.coefficients import (
    CoefficientPrior,
    GPrior,
    MOMPrior,
    PopulationGPrior,
    VaguePrior,
)
from pymc_heckbvs.priors.models import BetaBinomial, ModelPrior, TermProbabilities, UniformModels
from pymc_heckbvs.priors.nuisance import (
    BetaCorrelation,
    CorrelationPrior,
    GammaScale,
    LogNormalScale,
    NormalCorrelation,
    ReferenceScale,
    ScalePrior,
)

__all__ = [
    "BetaBinomial",
    "BetaCorrelation",
    "CoefficientPrior",
    "GPrior",
    "GammaScale",
    "MOMPrior",
    "ModelPrior",
    "PopulationGPrior",
    "Priors",
    "ReferenceScale",
    "ScalePrior",
    "TermProbabilities",
    "UniformModels",
]


@dataclass(frozen=True)
class Priors:
    coefficients: CoefficientPrior
    scale: ScalePrior
    rho: CorrelationPrior
    models: ModelPrior

    def weakened(self) -> "Priors":
        """Return the estimation priors of section 7.2 of Iqbal, Ogundimu and Rubio (2025)."""
        return replace(
            self, coefficients=VaguePrior(), scale=LogNormalScale(), rho=NormalCorrelation()
        )
