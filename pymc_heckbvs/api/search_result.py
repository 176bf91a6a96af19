"""A search's result, which can also check itself."""

import dataclasses
import functools
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pymc_heckbvs.api.result import Result
from pymc_heckbvs.checks.sensitivity import Sensitivity, vary
from pymc_heckbvs.checks.tails import HeavyTails, under_other_tails
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.search import Settings
from pymc_heckbvs.support.arrays import Cluster, Seed
from pymc_heckbvs.support.errors import SearchWarning
from pymc_heckbvs.support.seeds import whole_seed

if TYPE_CHECKING:
    from pymc_heckbvs.checks.audit import Audit


class SearchResult(Result):
    """Posterior probabilities of terms and models. Each table is a fresh copy."""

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

        settings = self._settings_with(cores, cluster, random_seed, progressbar)
        return audit(self.record, models, max_error, settings)

    def sensitivity(
        self,
        epsilon: float | Iterable[float] | None = None,
        priors: object = ("paper", "g"),
        *,
        cores: int | None = None,
        cluster: Cluster = None,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> Sensitivity[SearchResult]:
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
        if epsilon is None:
            epsilon = (0.05, 0.04, 0.02) if self.record.design.has_selection else ()
        settings = self._settings_with(cores, cluster, random_seed, progressbar)
        searches = vary(self.record, epsilon, priors, settings)
        found = Sensitivity({label: self._like_this(one) for label, one in searches.items()})
        for problem in found.warnings:
            warnings.warn(problem, SearchWarning, stacklevel=2)
        return found

    def heavy_tails(
        self, *, cores: int | None = None, random_seed: Seed = None, progressbar: bool = True
    ) -> HeavyTails[SearchResult]:
        """Return the posterior probability of t against normal errors. It prints in words.

        It searches under the other family, by default with this search's cores and seed.
        """
        settings = self._settings_with(cores, None, random_seed, progressbar)
        return HeavyTails.of(self, self._like_this(under_other_tails(self.record, settings)))

    @functools.cached_property
    def reported_tails(self) -> HeavyTails[SearchResult] | None:
        family, is_interrupted = self.record.design.family, self.diagnostics.status == "interrupted"
        is_due = family.has_heavy_tails and family.tails_rival and not is_interrupted
        return self.heavy_tails(progressbar=False) if is_due else None

    def _further_remarks(self) -> list[str]:
        return [repr(self.reported_tails)] if self.reported_tails else []

    def _like_this(self, search: Search) -> SearchResult:
        if search is self.record:
            return self
        return SearchResult(self.model.around(search.engine), search)

    def _settings_with(
        self, cores: int | None, cluster: Cluster, random_seed: Seed, progressbar: bool
    ) -> Settings:
        return dataclasses.replace(
            self.record.settings,
            cores=self.record.cores if cores is None else cores,
            random_seed=whole_seed(self.record.seed if random_seed is None else random_seed),
            progressbar=progressbar,
            cluster=cluster,
        )
