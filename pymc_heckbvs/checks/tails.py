"""Weigh t errors against normal ones, over all choices of terms."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_heckbvs.checks.presented import Presented
from pymc_heckbvs.engines.choice import with_family
from pymc_heckbvs.engines.selection import with_selection
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.families import FAMILIES
from pymc_heckbvs.search import Settings
from pymc_heckbvs.search.space import log_prior
from pymc_heckbvs.support.errors import InputError


@dataclass(frozen=True, repr=False)
class HeavyTails[Result: Presented]:
    """The Bayes factor for t against normal errors, and the search under each."""

    log_bayes_factor: float
    t: Result
    normal: Result

    @classmethod
    def of(cls, one: Result, other: Result) -> HeavyTails[Result]:
        t, normal = (one, other) if one.record.design.family.has_heavy_tails else (other, one)
        return cls(_log_evidence(t.record) - _log_evidence(normal.record), t, normal)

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
        ) + doubt * bool(self.t.record.warnings or self.normal.record.warnings)


def under_other_tails(search: Search, settings: Settings) -> Search:
    engine, family = with_selection(search.engine, "heavy_tails"), search.design.family
    if family.tails_rival is None or engine.INTEGRATES_BLANKS:
        raise InputError("heavy_tails() needs a continuous outcome and complete covariates.")
    other = with_family(engine, FAMILIES[family.tails_rival])
    return Search.run(other, search.marginal, settings)


def _log_evidence(search: Search) -> float:
    """Divide the listed models' mass by their share of the posterior (Chib 1995)."""
    findings, space = search.findings, search.engine.space
    log_priors = np.array([log_prior(space, model.copy()) for model in findings.models])
    listed = np.logaddexp.reduce(log_priors + search.posterior.log_marginals)
    with np.errstate(divide="ignore"):
        return float(listed - np.log(findings.probabilities.sum()))
