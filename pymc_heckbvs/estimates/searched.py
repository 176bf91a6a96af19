"""A finished search, as a plain record. `api/result.py` documents its tables."""

import dataclasses
import functools
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from pymc_heckbvs.design.preparation import Preparation
from pymc_heckbvs.design.separation import describe_joint_separation
from pymc_heckbvs.engines.choice import with_priors
from pymc_heckbvs.engines.engine import Engine, Weighted
from pymc_heckbvs.engines.selection import with_selection
from pymc_heckbvs.estimates import structure
from pymc_heckbvs.estimates.averaging import Averaging
from pymc_heckbvs.estimates.bias import FIXED_RHOS
from pymc_heckbvs.estimates.one_model import OneModel
from pymc_heckbvs.search import ModelPosterior, Settings
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.shortfalls import shortfalls_of
from pymc_heckbvs.search.space import with_margins
from pymc_heckbvs.search.weighted import models_with, weighted_models
from pymc_heckbvs.support.arrays import Mask
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.version import __version__
from pymc_heckbvs.support.workers import Workers


class Search(Averaging):
    """A comparator's has no `marginal`, and its `own` findings besides the posterior."""

    def __init__(
        self,
        engine: Engine,
        marginal: str,
        settings: Settings,
        posterior: ModelPosterior,
        version: str = __version__,
        own: dict[str, Any] | None = None,
    ) -> None:
        self.findings, self.diagnostics = posterior.findings, posterior.diagnostics
        super().__init__(engine, self.findings.pip, self.diagnostics.random_seed, settings.cores)
        self.marginal, self.posterior, self.version, self.own = marginal, posterior, version, own
        self.settings = dataclasses.replace(settings, cluster=None)

    @classmethod
    def run(cls, engine: Engine, marginal: str, settings: Settings) -> Search:
        return cls(engine, marginal, settings, engine.search(marginal, settings))

    @property
    def warnings(self) -> tuple[str, ...]:
        return shortfalls_of(self.diagnostics)

    @property
    def has_probabilities(self) -> bool:
        return self.diagnostics.method != "adaptive lasso"

    @property
    def median(self) -> Mask:
        return with_margins(self.pip > 0.5, self.engine.space.needs)

    @property
    def term_index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_tuples(self.design.keys, names=["equation", "term"])

    @property
    def inclusion(self) -> pd.DataFrame:
        prior = self.posterior.prior_inclusion
        columns = {"pip": self.pip, "mcse": self.findings.mcse, "prior": prior}
        return pd.DataFrame(columns, index=self.term_index, copy=True)

    def top_models(self, count: int | None) -> pd.DataFrame:
        return self.listed(self.findings.models[:count]).assign(
            probability=self.findings.probabilities[:count],
            log_marginal=self.posterior.log_marginals[:count],
        )

    def listed(self, models: Mask) -> pd.DataFrame:
        names = list(map(self.design.names_in, models))
        terms = {equation: [own[equation] for own in names] for equation in self.design.equations}
        return pd.DataFrame(terms | {"n_terms": models.sum(axis=1)})

    @property
    def preparation(self) -> Preparation:
        return Preparation.of(self.design, self.notes_on_data)

    @functools.cached_property
    def notes_on_data(self) -> tuple[str, ...]:
        design = self.design
        names = set(design.names_in(self.median).get("selection", ()))
        names -= self.engine.separating.keys() | (design.cells.incomplete if design.cells else ())
        terms = [
            term for term in design.terms if term.equation == "selection" and term.name in names
        ]
        return (*self.engine.notes, *describe_joint_separation(terms, design.selected))

    def exclusion_restrictions(self) -> structure.ExclusionRestrictions:
        with_selection(self.engine, "exclusion_restrictions")
        return structure.exclusion_restrictions(self.design, *self.weighted)

    def substitutes(self) -> pd.DataFrame:
        return structure.substitutes(self.design, *self.weighted)

    def rho_curve(
        self, rho: ArrayLike = FIXED_RHOS, level: float = 0.95, **sampling: Any
    ) -> pd.DataFrame:
        sampling["random_seed"] = self.request(**sampling).seed
        return OneModel(self.engine, self.median).rho_curve(rho, level, **sampling)

    @functools.cached_property
    def weighted(self) -> Weighted:
        return weighted_models(self.findings)

    def models_with(self, term: int) -> Weighted | None:
        # With blanks, their stand-ins are good enough to rank the models that have a rare term.
        evidence = self.engine.evidence(self.marginal or "integrated")
        with Workers(1, progressbar=False) as workers:
            return models_with(term, self.weighted[0], Scores(self.engine.space, evidence, workers))

    def under(self, prior: str) -> Engine:
        if prior == "search" and not self.marginal:
            method = self.diagnostics.method
            raise InputError(f"prior='search' is for results of search(), not of {method}.")
        structure.require_enough_rows(self.design, *self.weighted)
        engine = self.engine
        return engine if prior == "search" else with_priors(engine, self.priors_named(prior))
