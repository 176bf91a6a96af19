"""The Heckman variable-selection model that users build."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pymc_heckbvs import priors
from pymc_heckbvs.arrays import Cluster, Floats, Indices, Mask, Seed
from pymc_heckbvs.base_model import VariableSelection
from pymc_heckbvs.design import build_design
from pymc_heckbvs.design.names import TermNames, find_terms
from pymc_heckbvs.design.table import Data
from pymc_heckbvs.errors import InputError, require_choice
from pymc_heckbvs.estimates.sample import Sample
from pymc_heckbvs.evidence import IntegratedEvidence, SingleModeEvidence, lay_out
from pymc_heckbvs.evidence.coefficient_prior import ColumnPrior
from pymc_heckbvs.families import FAMILIES, Family
from pymc_heckbvs.missing.completed_problem import CompletedProblem
from pymc_heckbvs.missing.estimation import completed, draw_with_blanks
from pymc_heckbvs.missing.heckman import start_heckman
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.priors.nuisance import LogNormalScale
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.sampling.expansions import Expansions
from pymc_heckbvs.sampling.guide import guide
from pymc_heckbvs.sampling.mixture import draw_mixture
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.search import Settings, explore
from pymc_heckbvs.search.joint import explore_jointly
from pymc_heckbvs.submodel import Submodel

if TYPE_CHECKING:
    from pymc_heckbvs.comparators.results import LassoResult, SpikeAndSlabResult

_SCALE_DEFAULTS = (priors.GammaScale(), LogNormalScale())


class HeckmanBVS(VariableSelection):
    """Bayesian variable selection for an outcome seen only in a self-selected group.

    The model is Heckman's (1979)::

        y* = β₀ + xᵀβ + σ ε₁,    s* = α₀ + wᵀα + ε₂,    y = y* is seen when s* > 0,

    with standard normal errors of correlation ρ. Each term of either formula may be
    in or out. The priors are on standardised columns, so units never matter. For those
    of Iqbal, Ogundimu and Rubio (2025), pass ``**PAPER``.

    Parameters
    ----------
    outcome
        A formula such as ``"np.log(wage) ~ educ + C(region)"``.
    selection
        A formula such as ``"works ~ educ + kids"``. With no left side, a row is
        selected if it has an outcome.
    data
        A pandas or Polars frame, or an Arrow table. It is never changed.
    missing
        What to do about blank covariates: "integrate" over them as missing at random, "drop"
        their rows, or "raise" an error. Only "drop" accepts a blank indicator, or a selected
        row without an outcome.
    auxiliary
        Columns that tell about the blanks but are not candidates.
    real
        Values that look like codes for a blank, such as -999, but are real. Others are refused.
    prior
        On the coefficients: "scaled", "mom", "emom", "imom", "tmom" or "g", or an object such as
        a `ScaledPrior` or a `GPrior`.
    family
        "normal" errors; "t" errors, with unknown degrees of freedom; or "probit" for an
        outcome of zeros and ones.
    model_prior
        "paired", "beta-binomial", "uniform", an object such as a `PairedModels` or a
        `BetaBinomial`, or a mapping from terms to their probabilities.
    scale_prior
        "gamma", "reference" for 1/σ, or a `GammaScale`.
    rho_prior
        A `BetaCorrelation`; Beta(½, ½) by default.
    force
        Terms that are in every model: names, for each equation that has them, or a
        mapping such as ``{"selection": ["kids"]}``. Their margins are forced too.
    max_terms
        The most free terms that a model may have, in both equations together.
    """

    _TITLE = "Heckman variable selection"

    def __init__(
        self,
        outcome: str,
        selection: str,
        data: Data,
        *,
        missing: str = "integrate",
        auxiliary: str | Iterable[str] = (),
        real: float | Iterable[float] = (),
        prior: str | priors.CoefficientPrior = "scaled",
        family: str = "normal",
        model_prior: str | priors.ModelPrior | Mapping[Any, float] = "paired",
        scale_prior: str | priors.ScalePrior = "gamma",
        rho_prior: priors.BetaCorrelation | None = None,
        force: TermNames = (),
        max_terms: int | None = None,
    ) -> None:
        require_choice("family", family, FAMILIES)
        chosen = priors.Priors(
            coefficients=resolve("prior", "coefficients", prior),
            scale=resolve("scale_prior", "scale", scale_prior),
            rho=resolve("rho_prior", "rho", rho_prior or "beta"),
            models=resolve("model_prior", "models", model_prior),
        )
        design = build_design(
            outcome, selection or "", data, missing, auxiliary, family=FAMILIES[family], real=real
        )
        self._adopt(design, chosen, find_terms(force, [t.key for t in design.terms]), max_terms)

    def _lay_out(self) -> None:
        if self._design.family.is_binary and self._priors.scale not in _SCALE_DEFAULTS:
            raise InputError("A binary outcome has no sigma, so scale_prior does not apply.")
        self._require_proper_posterior(self._largest_outcome_model())
        self._problem = lay_out(self._design, self._priors)
        self._needs_cells = self._design.cells is not None

    def _with_priors(self, chosen: priors.Priors) -> Self:
        other = super()._with_priors(chosen)
        if other._design is self._design:  # one copy of the columns will do
            other._problem = other._problem._replace(columns=self._problem.columns)
        return other

    def _with_family(self, family: Family) -> Self:
        design = dataclasses.replace(self._design, family=family)
        return self._of(design, self._priors, self._space.forced, self._space.max_size)

    @property
    def family(self) -> str:
        return self._design.family.name

    @property
    def _column_prior(self) -> ColumnPrior:
        return self._problem.prior

    def search(
        self,
        *,
        marginal: str = "integrated",
        method: str = "auto",
        tolerance: float = 0.01,
        max_sweeps: int | None = None,
        max_models: int = 20_000,
        sweeps: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        cluster: Cluster = None,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> SearchResult:
        """Find the posterior probabilities of the terms and of the best models.

        Ctrl-C returns what has been computed. A search that ends short of `tolerance`
        says so in its summary and with a `SearchWarning`.

        Parameters
        ----------
        marginal
            "integrated" over every mode, or "laplace" for the paper's single mode.
        method
            "enumerate", "gibbs", or "auto" to enumerate only a small space.
        tolerance
            Sampling goes on until no Monte Carlo standard error is above this.
        max_sweeps
            Each chain's budget: 100,000 by default, less with over 100 terms.
        max_models
            Sampling also stops once about this many models have been scored from the data.
        sweeps
            Run the paper's plain Gibbs scan instead, this many sweeps for each chain.
        chains
            The number of chains.
        cores
            The number of threads; all cores by default. It never changes the result.
        cluster
            A Dask client, whose workers then run the chains. Nor does that change the result.
        random_seed
            Makes the search repeatable.
        progressbar
            Whether to show progress on standard error, in a terminal or a notebook.
        """
        settings = Settings(
            method=method,
            tolerance=tolerance,
            max_sweeps=max_sweeps,
            max_models=max_models,
            sweeps=sweeps,
            chains=chains,
            cores=cores,
            cluster=cluster,
            random_seed=random_seed,
            progressbar=progressbar,
        )
        return self._announced(self._search(marginal, settings))

    def spike_and_slab(
        self,
        *,
        outcome_unit: float = 1.0,
        tolerance: float = 0.01,
        max_sweeps: int | None = None,
        sweeps: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        cluster: Cluster = None,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> SpikeAndSlabResult:
        """Select by the spike-and-slab sampler of Iqbal, Ogundimu and Rubio (2023).

        Its own priors replace the model's. The other arguments are those of `search`.

        Parameters
        ----------
        outcome_unit
            The priors are for the outcome in this unit, in which it should have a standard
            deviation near one.
        sweeps
            Run this many iterations of each chain, whatever the error.
        """
        from pymc_heckbvs.comparators.spike_and_slab import spike_and_slab

        settings = Settings(
            method="gibbs",
            tolerance=tolerance,
            max_sweeps=max_sweeps,
            sweeps=sweeps,
            chains=chains,
            cores=cores,
            cluster=cluster,
            random_seed=random_seed,
            progressbar=progressbar,
        )
        return self._announced(spike_and_slab(self, outcome_unit, settings))

    def adaptive_lasso(self, penalties: int = 100) -> LassoResult:
        """Select by Ogundimu's (2022) adaptive LASSO, with the best of `penalties` by BIC."""
        from pymc_heckbvs.comparators.lasso import adaptive_lasso

        return adaptive_lasso(self, penalties)

    def _search(self, marginal: str, settings: Settings) -> SearchResult:
        if not self._needs_cells:
            # A score costs the rows times the square of the columns.
            width = len(self._problem.columns) / (len(self.terms) + 3)
            worth_enumerating = int(np.clip(5_000_000 / (self.n_rows * width**2), 32, 1024))
            posterior = explore(self._space, self._evidence(marginal), settings, worth_enumerating)
        elif marginal == "integrated":
            parts = self._design, self._priors, self._problem, self._space, settings
            posterior = explore_jointly(
                self._space, functools.partial(start_heckman, *parts), settings
            )
        else:
            raise InputError(
                f"With blanks to integrate out, marginal must be 'integrated', not {marginal!r}."
            )
        return SearchResult(self, marginal, settings, posterior)

    def _draw_near(self, model: Mask) -> Callable[..., Sample]:
        if self._needs_cells:
            return self._draw
        return functools.partial(self._draw, near=guide(self._problem, model, model | True))

    def _draw(
        self,
        weighted: tuple[Mask, Floats],
        count: int,
        rng: np.random.Generator,
        cores: int | None,
        near: Expansions | None = None,
    ) -> Sample:
        design = filled = self._design
        if self._needs_cells:
            first = CompletedProblem(design, self._priors, self._problem, rng)
            models, points, chains = draw_with_blanks(first.branch, weighted, count, 8, rng, cores)
            densities = [value for chain in chains for value in chain.log_densities_at_zero]
            at_zero = float(np.logaddexp.reduce(densities)) - math.log(len(densities))
            filled = completed(design, chains[0].completion)
        else:
            models, points, at_zero = draw_mixture(
                self._problem, *weighted, count, rng, cores, near
            )
        log_bayes_factor = self._priors.rho.log_density_at_zero - at_zero  # Savage-Dickey
        return Sample(design, models, Parameters.of(design, points), log_bayes_factor, filled)

    def _typical_evidence(self, model: Mask) -> IntegratedEvidence:
        """Score on the data, with one posterior draw in any blanks."""
        if not self._needs_cells:
            return IntegratedEvidence(self._problem)
        data = CompletedProblem(self._design, self._priors, self._problem, np.random.default_rng(0))
        for _ in range(10):
            data.draw(model)
        return data.evidence

    def _submodel(self, mask: Mask) -> Submodel:
        self._require_proper_posterior(mask)
        return super()._submodel(mask)

    def _evidence(self, marginal: str) -> IntegratedEvidence:
        require_choice("The marginal likelihood's method", marginal, ("integrated", "laplace"))
        return (
            IntegratedEvidence(self._problem)
            if marginal == "integrated"
            else self._single_mode_evidence
        )

    @functools.cached_property
    def _single_mode_evidence(self) -> SingleModeEvidence:
        return SingleModeEvidence(self._problem)

    def _outcome_columns(self) -> Indices:
        return np.array(
            [len(term.values) * (term.equation == "outcome") for term in self._design.terms],
            dtype=int,
        )

    def _largest_outcome_model(self) -> Mask:
        free, largest = self._space.free, self._space.forced.copy()
        largest[free[np.argsort(-self._outcome_columns()[free])[: self._space.max_size]]] = True
        return largest

    def _require_proper_posterior(self, model: Mask) -> None:
        if isinstance(self._priors.scale, priors.ReferenceScale):
            self._priors.scale.require_proper_posterior(
                self.n_selected, int(self._outcome_columns()[model].sum())
            )
