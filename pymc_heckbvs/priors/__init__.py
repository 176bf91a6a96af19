"""Priors on the coefficients, on the scale and correlation, and on the models."""

from dataclasses import dataclass, replace

from pymc_heckbvs.priors.coefficients import (
    INTERCEPT_SD,
    CoefficientPrior,
    GPrior,
    PopulationGPrior,
    VaguePrior,
)
from pymc_heckbvs.priors.emom import EMOMPrior
from pymc_heckbvs.priors.imom import IMOMPrior
from pymc_heckbvs.priors.models import BetaBinomial, TermProbabilities, UniformModels
from pymc_heckbvs.priors.mom import MOMPrior
from pymc_heckbvs.priors.non_local import NonLocalPrior
from pymc_heckbvs.priors.nuisance import (
    BetaCorrelation,
    CorrelationPrior,
    GammaScale,
    LogNormalScale,
    NormalCorrelation,
    ReferenceScale,
    ScalePrior,
)
from pymc_heckbvs.priors.paired import PairedModels
from pymc_heckbvs.priors.tmom import TMOMPrior

__all__ = [
    "BetaBinomial",
    "BetaCorrelation",
    "CoefficientPrior",
    "EMOMPrior",
    "GPrior",
    "GammaScale",
    "IMOMPrior",
    "MOMPrior",
    "ModelPrior",
    "NonLocalPrior",
    "PairedModels",
    "PopulationGPrior",
    "Priors",
    "ReferenceScale",
    "ScalePrior",
    "TMOMPrior",
    "TermProbabilities",
    "UniformModels",
]

type ModelPrior = BetaBinomial | PairedModels | UniformModels | TermProbabilities

NON_LOCAL = (MOMPrior, EMOMPrior, IMOMPrior, TMOMPrior)  # in compiled code's order


@dataclass(frozen=True)
class Priors:
    coefficients: CoefficientPrior
    scale: ScalePrior
    rho: CorrelationPrior
    models: ModelPrior

    def weakened(self, as_in_paper: bool) -> Priors:
        """Return the estimation priors of section 7.2 of Iqbal, Ogundimu and Rubio (2025), or ours.

        Theirs are on each coefficient, and so are tight for nearly collinear columns, whose
        coefficients are huge. Ours are the same for uncorrelated columns, and as weak for any.
        """
        coefficients = VaguePrior() if as_in_paper else GPrior(INTERCEPT_SD**2, INTERCEPT_SD**2)
        return replace(
            self, coefficients=coefficients, scale=LogNormalScale(), rho=NormalCorrelation()
        )
