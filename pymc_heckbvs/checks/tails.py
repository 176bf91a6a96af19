"""Weigh t errors against normal ones, over all choices of terms."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy import special

from pymc_heckbvs.errors import InputError
from pymc_heckbvs.families import NORMAL, T
from pymc_heckbvs.search import Settings
from pymc_heckbvs.search.space import log_prior

if TYPE_CHECKING:
    from pymc_heckbvs.model import HeckmanBVS
    from pymc_heckbvs.result import SearchResult


@dataclass(frozen=True, repr=False)
class HeavyTails:
    """The Bayes factor for t against normal errors, and the search under each."""

    log_bayes_factor: float
    t: SearchResult
    normal: SearchResult

    @property
    def probability(self) -> float:
        """Of t errors, from even odds."""
        return float(special.expit(self.log_bayes_factor))

    def __repr__(self) -> str:
        chance = self.probability
        shown = (
            "over 0.999" if chance > 0.999 else "under 0.001" if chance < 0.001 else f"{chance:.3f}"
        )
        doubt = " That is provisional, because one of the two searches ended with a warning."
        return (
            f"From even odds, the probability of t rather than normal errors is {shown} (log Bayes "
            f"factor {self.log_bayes_factor:.1f})."
        ) + doubt * bool(self.t.warnings or self.normal.warnings)


def weigh_tails(result: SearchResult, settings: Settings) -> HeavyTails:
    model, family = cast("HeckmanBVS", result.model), result.model._design.family
    if family not in (NORMAL, T) or model._needs_cells:
        raise InputError("heavy_tails() needs a continuous outcome and complete covariates.")
    other = model._with_family(T if family == NORMAL else NORMAL)._search(result.marginal, settings)
    t, normal = (other, result) if family == NORMAL else (result, other)
    return HeavyTails(_log_evidence(t) - _log_evidence(normal), t, normal)


def _log_evidence(result: SearchResult) -> float:
    """Divide the listed models' mass by their share of the posterior (Chib 1995)."""
    findings, space = result._posterior.findings, result.model._space
    log_priors = np.array([log_prior(space, model.copy()) for model in findings.models])
    listed = np.logaddexp.reduce(log_priors + result._posterior.log_marginals)
    with np.errstate(divide="ignore"):
        return float(listed - np.log(findings.probabilities.sum()))
