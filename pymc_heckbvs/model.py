"""The Heckman variable-selection model that users build."""

import functools
import warnings
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from pymc_heckbvs import priors
from pymc_heckbvs.arrays import Indices, Mask, Seed
from pymc_heckbvs.design import Design, build_design
from pymc_heckbvs.design.names import TermNames, find_terms
from pymc_heckbvs.design.separation import describe_separation
from pymc_heckbvs.design.table import Data
from pymc_heckbvs.display import labelled
from pymc_heckbvs.errors import InputError, SearchWarning, require_choice, require_count
from pymc_heckbvs.evidence import IntegratedEvidence, SingleModeEvidence, lay_out
from pymc_heckbvs.evidence.collinearity import describe_collinearity
from pymc_heckbvs.preparation import Preparation, describe_dropped, describe_outlier
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.search import ModelSpace, Settings, explore
from pymc_heckbvs.submodel import Submodel


class HeckmanBVS:
    """Bayesian variable selection for an outcome seen only in a self-selected group.

    The model is Heckman's (1979)::

        y* = β₀ + xᵀβ + σ ε₁,    s* = α₀ + wᵀα + ε₂,    y = y* is seen when s* > 0,

    with standard normal errors of correlation ρ. Each term of either formula may be
    in or out. The priors follow Iqbal, Ogundimu and Rubio (2025), on standardised
    columns, so units never matter.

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
        What to do about a row that lacks a cell which the model needs: "raise" an error,
        or "drop" the row and record that in `preparation`.
    prior
        On the coefficients: "mom", "g", a `MOMPrior` or a `GPrior`.
    family
        The errors' distribution: "normal".
    model_prior
        "beta-binomial", "uniform", a `BetaBinomial`, `TermProbabilities`, or a mapping
        from terms to their probabilities.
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

    def __init__(
        self,
        outcome: str,
        selection: str,
        data: Data,
        *,
        missing: str = "raise",
        prior: str | priors.CoefficientPrior = "mom",
        family: str = "normal",
        model_prior: str | priors.ModelPrior | Mapping[Any, float] = "beta-binomial",
        scale_prior: str | priors.ScalePrior = "gamma",
        rho_prior: priors.BetaCorrelation | None = None,
        force: TermNames = (),
        max_terms: int | None = None,
    ) -> None:
        require_choice("family", family, ("normal",))
        if max_terms is not None:
            require_count("max_terms", max_terms, least=0)
        if isinstance(model_prior, Mapping):
            model_prior = priors.TermProbabilities(model_prior)
        chosen = priors.Priors(
            coefficients=resolve("prior", "coefficients", prior),
            scale=resolve("scale_prior", "scale", scale_prior),
            rho=resolve("rho_prior", "rho", rho_prior or "beta"),
            models=resolve("model_prior", "models", model_prior),
        )
        self._design = build_design(outcome, selection, data, missing)
        self._adopt(chosen, find_terms(force, self.terms), max_terms)

    def _adopt(self, chosen: priors.Priors, forced: Mask, max_terms: int | None) -> None:
        self._priors = chosen
        self._space = ModelSpace.of(self._design.terms, forced, chosen.models, max_terms)
        self._require_proper_posterior(self._largest_outcome_model())
        self._problem = lay_out(self._design, chosen)

    @classmethod
    def _of(
        cls, design: Design, chosen: priors.Priors, forced: Mask, max_terms: int
    ) -> "HeckmanBVS":
        model = object.__new__(cls)
        model._design = design
        model._adopt(chosen, forced, max_terms)
        return model

    def _with_priors(self, chosen: priors.Priors) -> "HeckmanBVS":
        other = self._of(self._design, chosen, self._space.forced, self._space.max_size)
        other._problem = other._problem._replace(columns=self._problem.columns)  # one copy will do
        return other

    @property
    def terms(self) -> tuple[tuple[str, str], ...]:
        """The candidates, as pairs (equation, term)."""
        return tuple(term.key for term in self._design.terms)

    @property
    def priors(self) -> priors.Priors:
        return self._priors

    @property
    def n_rows(self) -> int:
        return self._design.n_rows

    @property
    def n_selected(self) -> int:
        return self._design.n_selected

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on dropped rows, collinearity, separation and a dominant outlier."""
        return (
            *describe_dropped(self._design),
            *describe_collinearity(self._problem.prior, self.terms),
            *self._separating.values(),
            *describe_outlier(self._design),
        )

    @functools.cached_property
    def _separating(self) -> dict[str, str]:
        return describe_separation(self._design.selection, self._design.selected)

    @property
    def preparation(self) -> Preparation:
        """What was done to the data: the rows used and dropped, and each term's coding."""
        return Preparation.of(self._design, self.notes)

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
        random_seed
            Makes the search repeatable.
        progressbar
            Whether to show progress on standard error, in a terminal or a notebook.
        """
        settings = Settings(
            method,
            tolerance,
            max_sweeps,
            max_models,
            sweeps,
            chains,
            cores,
            random_seed,
            progressbar,
        )
        result = self._search(marginal, settings)
        for problem in result.warnings:
            warnings.warn(problem, SearchWarning, stacklevel=2)
        return result

    @property
    def full_model(self) -> Submodel:
        """The model with every term."""
        everything = np.ones(len(self.terms), dtype=bool)
        self._require_proper_posterior(everything)
        return Submodel.of(self, everything)

    def submodel(self, outcome: Iterable[str] = (), selection: Iterable[str] = ()) -> Submodel:
        """Return the model with just these terms, besides the intercepts."""
        mask = find_terms({"outcome": outcome, "selection": selection}, self.terms)
        for interaction, margin in self._space.needs:
            if mask[interaction] and not mask[margin]:
                (equation, name), needed = self.terms[interaction], self.terms[margin][1]
                raise InputError(f"The {equation} term {name!r} needs its margin {needed!r}.")
        self._require_proper_posterior(mask)
        return Submodel.of(self, mask)

    def _search(self, marginal: str, settings: Settings) -> SearchResult:
        worth_enumerating = int(np.clip(5_000_000 // self.n_rows, 32, 1024))
        posterior = explore(self._space, self._evidence(marginal), settings, worth_enumerating)
        return SearchResult(self, marginal, settings, posterior)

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

    def describe(self) -> dict[str, str]:
        """Return the formulas, rows and priors as labelled lines of text."""
        design, space = self._design, self._space
        lines = {
            "Outcome": design.outcome.formula,
            "Selection": design.selection.formula,
            "Rows": f"{self.n_rows:,}, of which {self.n_selected:,} are selected",
            "Terms": f"{len(design.outcome.terms)} outcome and "
            f"{len(design.selection.terms)} selection",
        }
        if dropped := (~design.kept).sum():
            lines["Rows"] += f"; {dropped:,} more were dropped"
        if space.max_size < len(space.free):
            lines["Terms"] += f"; at most {space.max_size} free terms in a model"
        if space.forced.any():
            lines["Forced"] = ", ".join(
                f"{name} ({equation})" for equation, name in compress(self.terms, space.forced)
            )
        return lines | {
            "Coefficient prior": str(self._priors.coefficients),
            "Model prior": str(self._priors.models),
            "Other priors": f"{self._priors.scale}; {self._priors.rho}",
        }

    def __repr__(self) -> str:
        return "\n".join(
            ["Heckman variable selection, normal errors", *labelled(self.describe()), *self.notes]
        )
