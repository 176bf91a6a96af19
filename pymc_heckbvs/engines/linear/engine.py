"""The engine for one linear equation on complete data."""

import math

import numpy as np

from pymc_heckbvs.design import Design
from pymc_heckbvs.engines.engine import Engine, Weighted
from pymc_heckbvs.engines.linear.draws import draw_points
from pymc_heckbvs.engines.linear.evidence import LinearEvidence
from pymc_heckbvs.engines.linear.problem import columns_of, log_null_marginal, regression_of
from pymc_heckbvs.engines.linear.regression import log_bayes_factors
from pymc_heckbvs.evidence.importance.weighted import systematic
from pymc_heckbvs.posterior.column_prior import ColumnPrior
from pymc_heckbvs.priors import GammaScale, MOMPrior, NonLocalPrior, Priors
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.sampling.units import Parameters
from pymc_heckbvs.search import ModelPosterior, ModelSpace, Settings, explore
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError, require_choice

_OPERATIONS_TO_ENUMERATE = 500_000_000


class LinearEngine(Engine):
    def __init__(self, design: Design, priors: Priors, space: ModelSpace) -> None:
        super().__init__(design, priors, space)
        prior = priors.coefficients
        if isinstance(prior, NonLocalPrior) and not isinstance(prior, MOMPrior):
            raise InputError(
                f"The {prior.TITLE} prior is for Heckman models. A linear one has 'total-effect' "
                "and 'mom'."
            )
        if isinstance(priors.scale, GammaScale):
            raise InputError("A linear model always has the prior 1/sigma.")
        self.regression = regression_of(design, prior)

    @property
    def column_prior(self) -> ColumnPrior:
        return self.regression.prior

    def evidence(self, marginal: str = "integrated") -> LinearEvidence:
        require_choice("A linear model's marginal likelihood", marginal, ("integrated",))
        return LinearEvidence(self.regression, log_null_marginal(self.design))

    def search(self, marginal: str, settings: Settings) -> ModelPosterior:
        return self._explore(self.evidence(marginal), settings)

    def _explore(self, evidence: LinearEvidence, settings: Settings) -> ModelPosterior:
        # A score costs the cube of the columns.
        affordable = _OPERATIONS_TO_ENUMERATE // max(len(self.column_prior.term), 1) ** 3
        return explore(self.space, evidence, settings, int(np.clip(affordable, 32, 4096)))

    def log_marginals(self, models: Mask, log_priors: Floats, rng: np.random.Generator) -> Floats:
        """Score every model of the space, up to one constant."""
        if self.regression.has_moment_factors:
            return np.array(list(map(self.evidence().quick_log_marginal, models)))
        return log_bayes_factors(self.regression, self.regression.sums[None], models)[0]

    def draw(
        self, weighted: Weighted, count: int, rng: np.random.Generator, cores: int | None
    ) -> Sample:
        models = weighted[0][systematic(weighted[1], count, rng)]
        means = columns_of(self.design)[:, self.design.selected].mean(axis=1)
        order = rng.permutation(count)
        points = draw_points(self.regression, means, models, rng)
        return self._as_sample(models[order], points[order], self.design)

    def _as_sample(self, models: Mask, points: Floats, filled: Design) -> Sample:
        return Sample(self.design, models, Parameters.of(self.design, points), math.nan, filled)
