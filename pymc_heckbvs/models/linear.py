"""The one-equation variable-selection model that users build."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from pymc_heckbvs import priors
from pymc_heckbvs.api.model import VariableSelection
from pymc_heckbvs.api.search_result import SearchResult
from pymc_heckbvs.design import build_design
from pymc_heckbvs.design.names import TermNames
from pymc_heckbvs.design.table import Data
from pymc_heckbvs.engines.blanks.engines import LinearWithBlanks
from pymc_heckbvs.engines.choice import engine_for
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.priors.names import resolve
from pymc_heckbvs.search import Settings
from pymc_heckbvs.support.arrays import Cluster, Seed
from pymc_heckbvs.support.errors import InputError, require_choice
from pymc_heckbvs.support.seeds import whole_seed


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
        self.engine = engine_for(design, chosen, force, max_terms)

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
        random_seed, engine = whole_seed(random_seed), self.engine
        settings = Settings.among(locals())
        if estimator == "average" and isinstance(engine, LinearWithBlanks):
            count = 500 if imputations is None else imputations
            posterior = engine.search_by_average(count, settings)
        elif isinstance(imputations, Integral | None):
            posterior = engine.search("integrated", settings)
        else:
            raise InputError("No covariate has a blank that matters, so imputations have no use.")
        return SearchResult(self, Search(engine, "integrated", settings, posterior)).announced()
