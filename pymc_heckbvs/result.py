"""The result of a search, with labels."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from pymc_heckbvs import __version__
from pymc_heckbvs.arrays import Cluster, Floats, Mask, Seed
from pymc_heckbvs.checks.tails import HeavyTails, weigh_tails
from pymc_heckbvs.design.separation import describe_joint_separation
from pymc_heckbvs.display import Summarised, Summary
from pymc_heckbvs.estimates import structure
from pymc_heckbvs.estimates.bias import FIXED_RHOS
from pymc_heckbvs.estimates.estimable import Estimable, Sampling
from pymc_heckbvs.preparation import Preparation
from pymc_heckbvs.search import Diagnostics, ModelPosterior, Settings
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.space import with_margins
from pymc_heckbvs.search.weighted import models_with, weighted_models
from pymc_heckbvs.search.workers import Workers
from pymc_heckbvs.seeds import whole_seed
from pymc_heckbvs.storage.atomic import PathLike, require_writable, write_atomically
from pymc_heckbvs.submodel import Submodel
from pymc_heckbvs.summary import facts_of, problems_of, remarks_on, summarise

if TYPE_CHECKING:
    from collections.abc import Iterable

    import xarray as xr

    from pymc_heckbvs.base_model import VariableSelection
    from pymc_heckbvs.checks.audit import Audit
    from pymc_heckbvs.checks.sensitivity import Sensitivity
    from pymc_heckbvs.output.plots import Plots


class SearchResult(Estimable, Summarised):
    """Posterior probabilities of terms and models. Each table is a fresh copy."""

    _HAS_PROBABILITIES = True

    def __init__(
        self,
        model: VariableSelection,
        marginal: str,
        settings: Settings,
        posterior: ModelPosterior,
        version: str = __version__,
    ) -> None:
        self._model, self._marginal, self._version = model, marginal, version
        self._settings, self._posterior = dataclasses.replace(settings, cluster=None), posterior

    @property
    def version(self) -> str:
        """The version of this package that made the search."""
        return self._version

    @property
    def model(self) -> VariableSelection:
        return self._model

    @property
    def marginal(self) -> str:
        """Which marginal likelihood the search used; empty for a comparator."""
        return self._marginal

    @property
    def inclusion(self) -> pd.DataFrame:
        """Each term's posterior inclusion probability, its Monte Carlo error and its prior."""
        findings = self._posterior.findings
        columns = {
            "pip": findings.pip,
            "mcse": findings.mcse,
            "prior": self._posterior.prior_inclusion,
        }
        return pd.DataFrame(columns, index=self._term_index(), copy=True)

    @property
    def models(self) -> pd.DataFrame:
        """The most probable models, best first. After enumeration, all that are not singular."""
        return self.top_models(None)

    def top_models(self, count: int | None) -> pd.DataFrame:
        """Return the first `count` rows of `models`."""
        findings = self._posterior.findings
        return self._list(findings.models[:count]).assign(
            probability=findings.probabilities[:count],
            log_marginal=self._posterior.log_marginals[:count],
        )

    @property
    def failed_models(self) -> pd.DataFrame:
        """The models that could not be scored, and were given probability zero."""
        return self._list(self._posterior.failed_models)

    @property
    def median_model(self) -> Submodel:
        """The terms whose inclusion probability is above one half."""
        return Submodel.of(
            self._model, with_margins(self._posterior.findings.pip > 0.5, self._model._space.needs)
        )

    @property
    def best_model(self) -> Submodel:
        """The most probable model."""
        return Submodel.of(self._model, self._posterior.findings.models[0])

    @property
    def diagnostics(self) -> Diagnostics:
        return self._posterior.diagnostics

    @property
    def converged(self) -> bool:
        return self.diagnostics.converged

    @property
    def rhat(self) -> pd.Series[float]:
        """Split R-hat of each term's conditional probability; 1 after enumeration."""
        return pd.Series(
            self._posterior.findings.rhat, index=self._term_index(), name="rhat", copy=True
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to rely on this result. Usually there are none."""
        return problems_of(self.diagnostics)

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """The notes of `preparation`, and any on an odd ρ or a doubtful exclusion restriction."""
        return (*self._notes_on_data, *remarks_on(self))

    @property
    def preparation(self) -> Preparation:
        """What was done to the data: the rows used and dropped, and each term's coding."""
        return Preparation.of(self._model._design, self._notes_on_data)

    @functools.cached_property
    def _notes_on_data(self) -> tuple[str, ...]:
        design = self._model._design
        names = set(self.median_model.selection) - self._model._separating.keys()
        names -= design.cells.incomplete.keys() if design.cells else set()
        terms = [term for term in design.selection.terms if term.name in names]
        return (*self._model.notes, *describe_joint_separation(terms, design.selected))

    def summary(self) -> Summary:
        """Return the findings as text that also displays as HTML in a notebook."""
        return summarise(self)

    def exclusion_restrictions(self) -> structure.ExclusionRestrictions:
        """Return the probabilities of variables that drive selection but not the outcome."""
        self._require_selection("exclusion_restrictions")
        return structure.exclusion_restrictions(self._model._design, *self._weighted_models())

    def substitutes(self) -> pd.DataFrame:
        """Return the pairs of terms of one equation that tend to replace each other.

        The columns give their inclusion's `correlation`, which is under -0.15, and the
        probabilities of `both` and of `at_least_one`.
        """
        return structure.substitutes(self._model._design, *self._weighted_models())

    def rho_curve(
        self, rho: ArrayLike = FIXED_RHOS, *, level: float = 0.95, **sampling: Unpack[Sampling]
    ) -> pd.DataFrame:
        """Return the median model's `Submodel.rho_curve`."""
        sampling["random_seed"] = self._request(**sampling).seed
        return self.median_model.rho_curve(rho, level=level, **sampling)

    def audit(
        self,
        models: int = 10,
        *,
        max_error: float = 0.1,
        cores: int | None = None,
        cluster: Cluster = None,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> Audit:
        """Check the most probable models' log marginal likelihoods by NUTS and bridge sampling.

        Parameters
        ----------
        models
            How many to check.
        max_error
            The largest error in a log marginal likelihood to accept. The bridge aims at a
            standard error of a fifth of it.
        cores, cluster, random_seed, progressbar
            As in the search, whose cores and seed are the defaults. A cluster shares out the
            models.
        """
        from pymc_heckbvs.checks.audit import audit

        self._require_selection("audit")
        Submodel.of(self._model, self._pip >= 0)._require_no_blanks("audit")
        settings = self._settings_with(cores, cluster, random_seed, progressbar)
        return audit(self, models, max_error, settings)

    def sensitivity(
        self,
        epsilon: float | Iterable[float] | None = None,
        priors: object = ("paper", "g"),
        *,
        cores: int | None = None,
        cluster: Cluster = None,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> Sensitivity:
        """Repeat the search under other priors, as in section 7.3 of Iqbal et al. (2025).

        Parameters
        ----------
        epsilon
            Probabilities of a small effect to try, in the search's non-local prior or else the
            MOM prior: 0.05, 0.04 and 0.02 by default, or none for a linear model.
        priors
            Other priors to try, as the names or objects that `HeckmanBVS` takes. Each
            replaces the search's prior of its kind: on the coefficients, models, σ or ρ.
            "paper" replaces the first two, by those of `PAPER` or, in a linear model, of
            Castellanos et al. (2022).
        cores, cluster, random_seed, progressbar
            As in the search, whose cores and seed are the defaults. A cluster shares out the
            searches.
        """
        from pymc_heckbvs.checks.sensitivity import vary

        if epsilon is None:
            epsilon = (0.05, 0.04, 0.02) if self._model._design.has_selection else ()
        settings = self._settings_with(cores, cluster, random_seed, progressbar)
        return vary(self, epsilon, priors, settings)

    def heavy_tails(
        self, *, cores: int | None = None, random_seed: Seed = None, progressbar: bool = True
    ) -> HeavyTails:
        """Return the posterior probability of t against normal errors. It prints in words.

        It searches under the other family, by default with this search's cores and seed.
        """
        self._require_selection("heavy_tails")
        return weigh_tails(self, self._settings_with(cores, None, random_seed, progressbar))

    @functools.cached_property
    def _tails(self) -> HeavyTails:
        return self.heavy_tails(progressbar=False)

    @property
    def plot(self) -> Plots:
        """The figures, as in ``result.plot.inclusion()``."""
        from pymc_heckbvs.output.plots import Plots

        return Plots(self)

    def report(self, path: PathLike) -> None:
        """Write the findings, tables, plots and diagnostics as one self-contained HTML page."""
        from pymc_heckbvs.output.report import page

        require_writable(path)
        write_atomically(path, page(self).encode())

    def save(self, path: PathLike) -> None:
        """Write one netCDF file for `load`. It holds the data's columns that the formulas use."""
        from pymc_heckbvs.storage.results import save

        save(self, path)

    def _description(self) -> dict[str, str]:
        return self._model.describe()

    def _facts(self) -> dict[str, str]:
        return facts_of(self)

    @property
    def _parent(self) -> VariableSelection:
        return self._model

    def _under(self, prior: str) -> VariableSelection:
        model = self._model
        structure.require_enough_rows(model._design, *self._weighted_models())
        return (
            model if prior == "search" else model._with_priors(model._priors_for_estimates(prior))
        )

    @functools.cached_property
    def _weighted(self) -> tuple[Mask, Floats]:
        return weighted_models(self._posterior.findings)

    def _weighted_models(self) -> tuple[Mask, Floats]:
        return self._weighted

    def _models_with(self, term: int) -> tuple[Mask, Floats] | None:
        # With blanks, their stand-ins are good enough to rank the models that have a rare term.
        with Workers(1, progressbar=False) as workers:
            scores = Scores(
                self._model._space, self._model._evidence(self._marginal or "integrated"), workers
            )
            return models_with(term, self._weighted[0], scores)

    @property
    def _pip(self) -> Floats:
        return self._posterior.findings.pip

    @property
    def _seed(self) -> int:
        return self.diagnostics.random_seed

    @property
    def _cores(self) -> int | None:
        return self._settings.cores

    def _settings_with(
        self, cores: int | None, cluster: Cluster, random_seed: Seed, progressbar: bool
    ) -> Settings:
        return dataclasses.replace(
            self._settings,
            cores=self._settings.cores if cores is None else cores,
            random_seed=whole_seed(
                self.diagnostics.random_seed if random_seed is None else random_seed
            ),
            progressbar=progressbar,
            cluster=cluster,
        )

    def to_datatree(self) -> xr.DataTree:
        """Return the chains for ArviZ.

        The `posterior` group has a 0/1 variable for each equation and the model size.
        In `sample_stats`, `lp` is the log posterior that the chains followed and
        `weight` the exact posterior's ratio to it, NaN for a model not scored exactly.
        After enumeration, the chains are independent draws from the posterior.
        """
        from pymc_heckbvs.output.chains import as_datatree

        return as_datatree(self._posterior.findings, self._term_index(), self._seed)

    def _term_index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_tuples(self._model.terms, names=["equation", "term"])

    def _list(self, models: Mask) -> pd.DataFrame:
        submodels = [Submodel.of(self._model, mask) for mask in models]
        terms = {e: [getattr(one, e) for one in submodels] for e in self._model._design.equations}
        return pd.DataFrame(terms | {"n_terms": models.sum(axis=1)})
