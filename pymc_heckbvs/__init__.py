"""Bayesian variable selection in Heckman sample-selection models."""

import importlib
from typing import TYPE_CHECKING, Any

from pymc_heckbvs.support import host
from pymc_heckbvs.support.version import __version__ as __version__

if TYPE_CHECKING:
    from pymc_heckbvs import datasets
    from pymc_heckbvs.api.comparison import compare
    from pymc_heckbvs.api.result import Result
    from pymc_heckbvs.api.search_result import SearchResult
    from pymc_heckbvs.api.submodel import Submodel
    from pymc_heckbvs.checks.pymc_bridge import bridge_sample
    from pymc_heckbvs.distributions import MOM, GroupedMOM, g_prior
    from pymc_heckbvs.families.distributions import Heckman, HeckmanProbit, HeckmanT
    from pymc_heckbvs.models.heckman import HeckmanBVS
    from pymc_heckbvs.models.linear import LinearBVS
    from pymc_heckbvs.models.loading import load
    from pymc_heckbvs.models.sequential import SequentialBVS
    from pymc_heckbvs.output.tables import to_latex, to_markdown
    from pymc_heckbvs.priors import (
        BetaBinomial,
        BetaCorrelation,
        EMOMPrior,
        GammaScale,
        GPrior,
        IMOMPrior,
        MOMPrior,
        PairedModels,
        PopulationGPrior,
        ReferenceScale,
        ScaledPrior,
        TermProbabilities,
        TMOMPrior,
        UniformModels,
    )
    from pymc_heckbvs.priors.recipes import PAPER
    from pymc_heckbvs.simulation import simulate
    from pymc_heckbvs.studies.methods import Method
    from pymc_heckbvs.studies.run import study
    from pymc_heckbvs.support.errors import (
        EstimateWarning,
        InputError,
        SamplingWarning,
        ScoringError,
        SearchWarning,
    )

__all__ = [
    "MOM",
    "PAPER",
    "BetaBinomial",
    "BetaCorrelation",
    "EMOMPrior",
    "EstimateWarning",
    "GPrior",
    "GammaScale",
    "GroupedMOM",
    "Heckman",
    "HeckmanBVS",
    "HeckmanProbit",
    "HeckmanT",
    "IMOMPrior",
    "InputError",
    "LinearBVS",
    "MOMPrior",
    "Method",
    "PairedModels",
    "PopulationGPrior",
    "ReferenceScale",
    "Result",
    "SamplingWarning",
    "ScaledPrior",
    "ScoringError",
    "SearchResult",
    "SearchWarning",
    "SequentialBVS",
    "Submodel",
    "TMOMPrior",
    "TermProbabilities",
    "UniformModels",
    "bridge_sample",
    "compare",
    "datasets",
    "g_prior",
    "load",
    "simulate",
    "study",
    "to_latex",
    "to_markdown",
]

# Names are imported on first use, which keeps `heckbvs --help` instant.
_MODULES = {
    "EstimateWarning": "support.errors",
    "GroupedMOM": "distributions",
    "Heckman": "families.distributions",
    "HeckmanBVS": "models.heckman",
    "HeckmanProbit": "families.distributions",
    "HeckmanT": "families.distributions",
    "InputError": "support.errors",
    "LinearBVS": "models.linear",
    "MOM": "distributions",
    "PAPER": "priors.recipes",
    "SamplingWarning": "support.errors",
    "ScoringError": "support.errors",
    "Result": "api.result",
    "SearchResult": "api.search_result",
    "SearchWarning": "support.errors",
    "SequentialBVS": "models.sequential",
    "Submodel": "api.submodel",
    "bridge_sample": "checks.pymc_bridge",
    "compare": "api.comparison",
    "datasets": "datasets",
    "g_prior": "distributions",
    "load": "models.loading",
    "simulate": "simulation",
    "study": "studies.run",
    "Method": "studies.methods",
    "to_latex": "output.tables",
    "to_markdown": "output.tables",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with host.undisturbed():
        module = importlib.import_module(f"{__name__}.{_MODULES.get(name, 'priors')}")
    globals()[name] = module if name == "datasets" else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)


host.give_pytensor_a_folder()
