"""Priors on the coefficients, on the scale and correlation, and on the models."""

from dataclasses import dataclass, replace

from pymc_heckbvs.priors.coefficients import (
    INTERCEPT_SD,
    MANY_COLUMNS,
    CoefficientPrior,
    GPrior,
    PopulationGPrior,
    ShrinkingGPrior,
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
from pymc_heckbvs.priors.scaled import ScaledPrior
from pymc_heckbvs.priors.tmom import TMOMPrior

__all__ = [
    "MANY_COLUMNS",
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
    "ScaledPrior",
    "ShrinkingGPrior",
    "TMOMPrior",
    "TermProbabilities",
    "UniformModels",
]

type ModelPrior = BetaBinomial | PairedModels | UniformModels | TermProbabilities

NON_LOCAL = (MOMPrior, EMOMPrior, IMOMPrior, ScaledPrior, TMOMPrior)  # in compiled code's order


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
        A term of many columns keeps the scaled prior if it has it, but is as likely small as not.
        """
        coefficients: CoefficientPrior
        g, wide = INTERCEPT_SD**2, self.coefficients.for_term(MANY_COLUMNS)
        if as_in_paper:
            coefficients = VaguePrior()
        elif isinstance(wide, ScaledPrior):
            coefficients = ShrinkingGPrior(g, g, wide=replace(wide, epsilon=0.5))
        else:
            coefficients = GPrior(g, g)
        return replace(
            self, coefficients=coefficients, scale=LogNormalScale(), rho=NormalCorrelation()
        )
