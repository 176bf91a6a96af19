"""The Heckman variable-selection model that users build."""

from collections.abc import Iterable, Mapping
from typing import Any

from pymc_heckbvs import priors
from pymc_heckbvs.api.model import VariableSelection
from pymc_heckbvs.api.search_result import SearchResult
from pymc_heckbvs.comparators.results import LassoResult, SpikeAndSlabResult
from pymc_heckbvs.design import build_design
from pymc_heckbvs.design.names import TermNames
from pymc_heckbvs.design.table import Data
from pymc_heckbvs.engines.choice import engine_for
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.families import FAMILIES
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.search import Settings
from pymc_heckbvs.support.arrays import Cluster, Seed
from pymc_heckbvs.support.errors import require_choice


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
        self.engine = engine_for(design, chosen, force, max_terms)

    @property
    def family(self) -> str:
        return self.engine.design.family.name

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
        settings = Settings.among(locals())
        return SearchResult(self, Search.run(self.engine, marginal, settings)).announced()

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

        search = spike_and_slab(
            self.engine, outcome_unit, Settings.among(locals() | {"method": "gibbs"})
        )
        return SpikeAndSlabResult(self, search).announced()

    def adaptive_lasso(self, penalties: int = 100) -> LassoResult:
        """Select by Ogundimu's (2022) adaptive LASSO, with the best of `penalties` by BIC."""
        from pymc_heckbvs.comparators.lasso import adaptive_lasso

        return LassoResult(self, adaptive_lasso(self.engine, penalties))
