"""Priors on the coefficients, on the scale and correlation, and on the models."""

from dataclasses import dataclass

from pymc_heckbvs.priors.coefficients import CoefficientPrior, GPrior, MOMPrior
from pymc_heckbvs.priors.models import BetaBinomial, ModelPrior, TermProbabilities, UniformModels
from pymc_heckbvs.priors.nuisance import BetaCorrelation, GammaScale, ReferenceScale, ScalePrior

__all__ = [
    "BetaBinomial",
    "BetaCorrelation",
    "CoefficientPrior",
    "GPrior",
    "GammaScale",
    "MOMPrior",
    "ModelPrior",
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
    rho: BetaCorrelation
    models: ModelPrior
