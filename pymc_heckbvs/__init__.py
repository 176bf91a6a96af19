"""Bayesian variable selection in Heckman sample-selection models."""

import importlib
from typing import TYPE_CHECKING, Any

from pymc_heckbvs import host

if TYPE_CHECKING:
    from pymc_heckbvs import datasets
    from pymc_heckbvs.checks.loo import compare
    from pymc_heckbvs.checks.pymc_bridge import bridge_sample
    from pymc_heckbvs.distributions import (
        MOM,
        GroupedMOM,
        Heckman,
        HeckmanProbit,
        HeckmanT,
        g_prior,
    )
    from pymc_heckbvs.errors import (
        EstimateWarning,
        InputError,
        SamplingWarning,
        ScoringError,
        SearchWarning,
    )
    from pymc_heckbvs.linear.model import LinearBVS
    from pymc_heckbvs.model import HeckmanBVS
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
    from pymc_heckbvs.recipes import PAPER
    from pymc_heckbvs.result import SearchResult
    from pymc_heckbvs.sequential.model import SequentialBVS
    from pymc_heckbvs.simulation import simulate
    from pymc_heckbvs.storage.results import load
    from pymc_heckbvs.studies.methods import Method
    from pymc_heckbvs.studies.run import study
    from pymc_heckbvs.submodel import Submodel

__version__ = "0.5.0"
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
    "EstimateWarning": "errors",
    "GroupedMOM": "distributions",
    "Heckman": "distributions",
    "HeckmanBVS": "model",
    "HeckmanProbit": "distributions",
    "HeckmanT": "distributions",
    "InputError": "errors",
    "LinearBVS": "linear.model",
    "MOM": "distributions",
    "PAPER": "recipes",
    "SamplingWarning": "errors",
    "ScoringError": "errors",
    "SearchResult": "result",
    "SearchWarning": "errors",
    "SequentialBVS": "sequential.model",
    "Submodel": "submodel",
    "bridge_sample": "checks.pymc_bridge",
    "compare": "checks.loo",
    "datasets": "datasets",
    "g_prior": "distributions",
    "load": "storage.results",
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
