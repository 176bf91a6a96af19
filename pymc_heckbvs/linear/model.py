"""The one-equation variable-selection model that users build."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from pymc_heckbvs import priors
from pymc_heckbvs.arrays import Cluster, Floats, Mask, Seed
from pymc_heckbvs.base_model import VariableSelection
from pymc_heckbvs.design import build_design
from pymc_heckbvs.design.names import TermNames, find_terms
from pymc_heckbvs.design.table import Data
from pymc_heckbvs.errors import InputError, require_choice, require_count
from pymc_heckbvs.estimates.sample import Sample
from pymc_heckbvs.evidence.coefficient_prior import ColumnPrior
from pymc_heckbvs.linear.draws import draw_points
from pymc_heckbvs.linear.evidence import LinearEvidence
from pymc_heckbvs.linear.problem import columns_of, log_null_marginal, regression_of, uses_every_row
from pymc_heckbvs.missing.average import sums_of_imputations, with_imputation_error
from pymc_heckbvs.missing.estimation import completed, draw_with_blanks
from pymc_heckbvs.missing.linear import LinearChain, imputed_sums, start_linear
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.result import SearchResult
from pymc_heckbvs.sampling.resampling import systematic
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.search import ModelPosterior, Settings, explore
from pymc_heckbvs.search.joint import explore_jointly
from pymc_heckbvs.seeds import whole_seed

_OPERATIONS_TO_ENUMERATE = 500_000_000
_MOST_IMPUTED_SUMS = 100_000_000


class LinearBVS(VariableSelection):
    """Bayesian variable selection in y = β₀ + xᵀβ + σε, with covariates that may have blanks.

    Blanks are taken to be missing at random and integrated out, as in Castellanos et
    al. (2022). The intercept has a flat prior, and σ the prior 1/σ.

    Parameters
    ----------
    formula
        Such as ``"np.log(wage) ~ educ + C(region)"``.
    data
        A pandas or Polars frame, or an Arrow table. It is never changed.
    prior
        On the coefficients: "population" for N(0, σ² V⁻¹), where V is the covariates'
        covariance; "total-effect" for that with the `ScaledPrior` on each term of several
        columns; "mixture" for a heavy-tailed "population"; or a `PopulationGPrior`. Also
        "g" or a `GPrior`, and on complete data "mom" or a `MOMPrior`.
    missing
        "integrate" over blank covariates, which rows without an outcome then help with;
        "drop" every row with a blank; or "raise" an error.
    auxiliary
        Columns that tell about the blanks but are not candidates.
    real, model_prior, force, max_terms
        As in `HeckmanBVS`.
    """

    _TITLE = "Linear variable selection"

    def __init__(
        self,
        formula: str,
        data: Data,
        *,
        prior: str | priors.CoefficientPrior = "total-effect",
        missing: str = "integrate",
        auxiliary: str | Iterable[str] = (),
        real: float | Iterable[float] = (),
        model_prior: str | priors.ModelPrior | Mapping[Any, float] = "beta-binomial",
        force: TermNames = (),
        max_terms: int | None = None,
    ) -> None:
        chosen = priors.Priors(
            coefficients=resolve("prior", "coefficients", prior),
            scale=priors.ReferenceScale(),
            rho=priors.BetaCorrelation(),  # which plays no part
            models=resolve("model_prior", "models", model_prior),
        )
        design = build_design(formula, None, data, missing, auxiliary, real=real)
        self._adopt(design, chosen, find_terms(force, [t.key for t in design.terms]), max_terms)

    def _lay_out(self) -> None:
        design, prior = self._design, self._priors.coefficients
        self._needs_cells = design.cells is not None and uses_every_row(design, prior)
        if self._needs_cells and isinstance(prior, priors.MOMPrior):
            raise InputError(
                "A linear model's MOM prior needs complete covariates. Use prior='total-effect', "
                "'population', 'mixture' or 'g', or pass missing='drop'."
            )
        if isinstance(prior, priors.NonLocalPrior) and not isinstance(prior, priors.MOMPrior):
            raise InputError(
                f"The {prior.TITLE} prior is for Heckman models. A linear one has 'total-effect' "
                "and 'mom'."
            )
        if isinstance(self._priors.scale, priors.GammaScale):
            raise InputError("A linear model always has the prior 1/sigma.")
        self._regression = regression_of(design, prior)

    @property
    def _column_prior(self) -> ColumnPrior:
        return self._regression.prior

    def search(
        self,
        *,
        estimator: str = "joint",
        imputations: int | Iterable[Data] | None = None,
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

        The other arguments are those of `HeckmanBVS.search`.

        Parameters
        ----------
        estimator
            How to integrate over blanks: by a "joint" chain with the models, or by the much
            noisier "average" of Bayes factors over imputations that ignore the outcome.
        imputations
            For the average: how many to draw (500), or the completed tables themselves.
        """
        require_choice("estimator", estimator, ("joint", "average"))
        if imputations is not None and estimator != "average":
            raise InputError("imputations applies only to estimator='average'.")
        settings = Settings(
            method=method,
            tolerance=tolerance,
            max_sweeps=max_sweeps,
            max_models=max_models,
            sweeps=sweeps,
            chains=chains,
            cores=cores,
            cluster=cluster,
            random_seed=whole_seed(random_seed),
            progressbar=progressbar,
        )
        if estimator == "average" and (
            self._needs_cells or not isinstance(imputations, Integral | None)
        ):
            return self._announced(
                self._average(500 if imputations is None else imputations, settings)
            )
        return self._announced(self._search("integrated", settings))

    def _search(self, marginal: str, settings: Settings) -> SearchResult:
        if self._needs_cells:
            start = partial(start_linear, self._design, self._regression, self._space, settings)
            posterior = explore_jointly(self._space, start, settings)
        else:
            posterior = self._explore(self._evidence(marginal), settings)
        return SearchResult(self, marginal, settings, posterior)

    def _explore(self, evidence: LinearEvidence, settings: Settings) -> ModelPosterior:
        # A score costs the cube of the columns.
        affordable = _OPERATIONS_TO_ENUMERATE // max(len(self._column_prior.term), 1) ** 3
        return explore(self._space, evidence, settings, int(np.clip(affordable, 32, 4096)))

    def _average(self, imputations: Any, settings: Settings) -> SearchResult:
        if not self._needs_cells:
            raise InputError("No covariate has a blank that matters, so imputations have no use.")
        if isinstance(imputations, Iterable) and not hasattr(imputations, "columns"):
            sums = sums_of_imputations(self._design, imputations)
        else:
            require_count("imputations", imputations, least=2)
            if imputations > (most := _MOST_IMPUTED_SUMS // self._regression.sums.size):
                raise InputError(f"With these terms, imputations can be at most {most:,}.")
            sums = imputed_sums(
                self._design,
                imputations,
                np.random.default_rng([whole_seed(settings.random_seed), 1]),
            )
        evidence = LinearEvidence(self._regression, log_null_marginal(self._design), sums)
        posterior = self._explore(evidence, settings)
        return SearchResult(
            self, "integrated", settings, with_imputation_error(posterior, evidence)
        )

    def _evidence(self, marginal: str) -> LinearEvidence:
        require_choice("A linear model's marginal likelihood", marginal, ("integrated",))
        return LinearEvidence(self._regression, log_null_marginal(self._design))

    def _draw(
        self, weighted: tuple[Mask, Floats], count: int, rng: np.random.Generator, cores: int | None
    ) -> Sample:
        design = filled = self._design
        if self._needs_cells:
            start = partial(LinearChain, design, self._regression, self._space, self._space.forced)
            models, points, chains = draw_with_blanks(start, weighted, count, 4, rng, cores)
            filled = completed(design, chains[0].completion)
        else:
            models = weighted[0][systematic(weighted[1], count, rng)]
            means = columns_of(design)[:, design.selected].mean(axis=1)
            order = rng.permutation(count)
            points = draw_points(self._regression, means, models, rng)
            models, points = models[order], points[order]
        # As a Heckman model: no selection intercept, and no correlation.
        parameters = Parameters.of(design, np.pad(points, ((0, 0), (1, 1))))
        return Sample(design, models, parameters, math.nan, filled)
