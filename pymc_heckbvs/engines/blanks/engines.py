"""The engines that integrate over blank covariates."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp

from pymc_heckbvs.design import Design
from pymc_heckbvs.engines.blanks.average import sums_of_imputations, with_imputation_error
from pymc_heckbvs.engines.blanks.completed_problem import CompletedProblem
from pymc_heckbvs.engines.blanks.estimation import completed, draw_with_blanks
from pymc_heckbvs.engines.blanks.heckman import start_heckman
from pymc_heckbvs.engines.blanks.linear import WARM_UP, LinearChain, imputed_sums, start_linear
from pymc_heckbvs.engines.engine import Weighted
from pymc_heckbvs.engines.linear.engine import LinearEngine
from pymc_heckbvs.engines.linear.evidence import LinearEvidence
from pymc_heckbvs.engines.linear.problem import log_null_marginal
from pymc_heckbvs.engines.linear.regression import log_bayes_factors
from pymc_heckbvs.engines.selection import SelectionEngine
from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.priors import MOMPrior, Priors
from pymc_heckbvs.sampling.sample import Sample
from pymc_heckbvs.search import ModelPosterior, ModelSpace, Settings
from pymc_heckbvs.search.gibbs import Moves
from pymc_heckbvs.search.joint import explore_jointly
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError, require_count
from pymc_heckbvs.support.seeds import whole_seed

_MOST_IMPUTED_SUMS = 100_000_000
_COMPLETIONS, _THINNING = 32, 8  # for the scores of every model


class SelectionWithBlanks(SelectionEngine):
    INTEGRATES_BLANKS = True

    def typical_evidence(self, model: Mask) -> IntegratedEvidence:
        data = CompletedProblem(self.design, self.priors, self.problem, np.random.default_rng(0))
        for _ in range(10):
            data.draw(model)
        return data.evidence

    def search(self, marginal: str, settings: Settings) -> ModelPosterior:
        if marginal != "integrated":
            raise InputError(
                f"With blanks to integrate out, marginal must be 'integrated', not {marginal!r}."
            )
        parts = self.design, self.priors, self.problem, self.space, settings
        return explore_jointly(self.space, partial(start_heckman, *parts), settings)

    def draw(
        self, weighted: Weighted, count: int, rng: np.random.Generator, cores: int | None
    ) -> Sample:
        first = CompletedProblem(self.design, self.priors, self.problem, rng)
        models, points, chains = draw_with_blanks(first.branch, weighted, count, 8, rng, cores)
        densities = [value for chain in chains for value in chain.log_densities_at_zero]
        at_zero = float(np.logaddexp.reduce(densities)) - math.log(len(densities))
        filled = completed(self.design, chains[0].completion)
        return self._as_sample(models, points, at_zero, filled)

    def draw_near(self, model: Mask) -> Callable[..., Sample]:
        return self.draw


class LinearWithBlanks(LinearEngine):
    INTEGRATES_BLANKS = True

    def __init__(self, design: Design, priors: Priors, space: ModelSpace) -> None:
        if isinstance(priors.coefficients, MOMPrior):
            raise InputError(
                "A linear model's MOM prior needs complete covariates. Use prior='total-effect', "
                "'population', 'mixture' or 'g', or pass missing='drop'."
            )
        super().__init__(design, priors, space)

    def search(self, marginal: str, settings: Settings) -> ModelPosterior:
        start = partial(start_linear, self.design, self.regression, self.space, settings)
        return explore_jointly(self.space, start, settings)

    def search_by_average(self, imputations: Any, settings: Settings) -> ModelPosterior:
        """Average the Bayes factors over completed tables, or over this many."""
        if isinstance(imputations, Iterable) and not hasattr(imputations, "columns"):
            sums = sums_of_imputations(self.design, imputations)
        else:
            require_count("imputations", imputations, least=2)
            if imputations > (most := _MOST_IMPUTED_SUMS // self.regression.sums.size):
                raise InputError(f"With these terms, imputations can be at most {most:,}.")
            rng = np.random.default_rng([whole_seed(settings.random_seed), 1])
            sums = imputed_sums(self.design, imputations, rng)
        evidence = LinearEvidence(self.regression, log_null_marginal(self.design), sums)
        return with_imputation_error(self._explore(evidence, settings), evidence)

    def log_marginals(self, models: Mask, log_priors: Floats, rng: np.random.Generator) -> Floats:
        """Average the posterior over cells that the joint chain fills in."""
        space, sums = self.space, []
        moves = Moves.plain(space.free, len(space.forced))
        chain = LinearChain(self.design, self.regression, space, space.forced, rng, moves)
        for k in range(_COMPLETIONS):
            chain.advance(_THINNING if k else WARM_UP)
            sums.append(chain.joint.regression.sums.copy())
        scores = log_bayes_factors(self.regression, np.array(sums), models) + log_priors
        return np.asarray(logsumexp(log_softmax(scores, axis=1), axis=0) - log_priors)

    def draw(
        self, weighted: Weighted, count: int, rng: np.random.Generator, cores: int | None
    ) -> Sample:
        start = partial(LinearChain, self.design, self.regression, self.space, self.space.forced)
        models, points, chains = draw_with_blanks(start, weighted, count, 4, rng, cores)
        return self._as_sample(models, points, completed(self.design, chains[0].completion))
