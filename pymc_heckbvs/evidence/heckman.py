"""The two marginal likelihoods, in the form that a search asks for."""

import functools
import math

import numpy as np

from pymc_heckbvs.evidence import surrogate
from pymc_heckbvs.evidence.correlation.integral import integrate
from pymc_heckbvs.evidence.correlation.normal_slices import PosteriorOfZ
from pymc_heckbvs.evidence.importance.correction import Correction, correction_by
from pymc_heckbvs.evidence.importance.strata import strata
from pymc_heckbvs.evidence.protocol import Evidence
from pymc_heckbvs.evidence.single_mode import in_log_tau, laplace
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask


class IntegratedEvidence(Evidence):
    """Integrates over every mode of ρ and of a non-local prior."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # A model is usually expanded around just after it is scored.
        self._posteriors = functools.lru_cache(maxsize=64)(
            functools.partial(_posterior_of_z, problem)
        )

    def __reduce__(self) -> tuple[type, tuple[Problem]]:
        return type(self), (self.problem,)

    def posterior_of_z(self, model: Mask) -> PosteriorOfZ:
        return self._posteriors(model.tobytes())

    def quick_log_marginal(self, model: Mask) -> float:
        return self.posterior_of_z(model).log_marginal

    def correction(self, model: Mask) -> Correction:
        posterior = self.posterior_of_z(model)
        if len(self.problem.prior.columns_of(model)) > tuning.WIDE:  # too many dimensions to sample
            _, heights, skewness = posterior.nodes.T
            return Correction(
                0.0, math.inf if skewness[heights.argmax()] > tuning.TRUSTED_SKEWNESS else 0.0
            )
        return correction_by(functools.partial(strata, self.problem, model, posterior))

    def can_start_from(self, model: Mask) -> bool:
        return math.isfinite(self.posterior_of_z(model).log_marginal)

    def surrogate_around(self, model: Mask) -> surrogate.Surrogate | None:
        if not self.can_start_from(model):
            return None
        return surrogate.around(self.problem, model, self.posterior_of_z(model))


class SingleModeEvidence(IntegratedEvidence):
    """Laplace's method at the mode reached from the better of two starts.

    In the paper, the second start is the mode of the chain's current model, so a score
    depends on the order of visits. Here a fixed model stands in for the current one:
    the end of a greedy scan that carries each mode forward in the same way.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._carried_mode = _greedy_mode(in_log_tau(problem))

    def quick_log_marginal(self, model: Mask) -> float:
        return laplace(in_log_tau(self.problem), model, self._carried_mode)[0]

    def correction(self, model: Mask) -> Correction:
        return Correction()  # the paper's value stands as it is


def _posterior_of_z(problem: Problem, key: bytes) -> PosteriorOfZ:
    return integrate(problem, np.frombuffer(key, dtype=bool).copy())


def _greedy_mode(problem: Problem) -> Floats:
    n_terms = problem.prior.term.max() + 1
    model = np.zeros(n_terms, dtype=bool)
    best, mode = -math.inf, np.full(problem.places.z + 1, np.nan)
    for flip in [-1, *range(n_terms), *range(n_terms)]:  # first, no flip
        proposal = model ^ (np.arange(n_terms) == flip)
        score, proposal_mode = laplace(problem, proposal, mode)
        if score > best:
            model, best, mode = proposal, score, proposal_mode
    return mode
