"""The two marginal likelihoods, in the form that a search asks for."""

import functools
import math

import numpy as np

from pymc_heckbvs.arrays import Floats, Mask
from pymc_heckbvs.evidence import surrogate
from pymc_heckbvs.evidence.integrated import integrate
from pymc_heckbvs.evidence.problem import Problem
from pymc_heckbvs.evidence.single_mode import laplace


class IntegratedEvidence:
    """Integrates over every mode of ρ and of the MOM prior."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # A model is usually expanded around just after it is scored.
        self._masses = functools.lru_cache(maxsize=64)(
            functools.partial(lambda problem, key: integrate(problem, np.frombuffer(key, dtype=bool).copy()), problem)
        )

    def log_marginal(self, model: Mask) -> float:
        """Return minus infinity for a singular model and NaN for one that cannot be scored."""
        log_mass = self._masses(model.tobytes())[1]
        return math.nan if np.isnan(log_mass).any() else float(np.logaddexp.reduce(log_mass))

    def surrogate_around(self, model: Mask) -> surrogate.Surrogate | None:
        z, log_mass = self._masses(model.tobytes())
        if len(z) == 0 or np.isnan(log_mass).any():
            return None
        return surrogate.around(self.problem, model, z, log_mass)


class SingleModeEvidence:
    """Laplace's method at the mode reached from the better of two starts.

    In the paper, the second start is the mode of the chain's current model, so a score
    depends on the order of visits. Here a fixed model stands in for the current one:
    the end of a greedy scan that carries each mode forward in the same way.
    """

    def __init__(self, problem: Problem, n_terms: int) -> None:
        self.problem, self._integrated = problem, IntegratedEvidence(problem)
        self._carried_mode = _greedy_mode(problem, n_terms)

    def log_marginal(self, model: Mask) -> float:
        return laplace(self.problem, model, self._carried_mode)[0]

    def surrogate_around(self, model: Mask) -> surrogate.Surrogate | None:
        near = self._integrated.surrogate_around(model)
        if near is None:
            return None
        gap = self.log_marginal(model) - self._integrated.log_marginal(model)
        return near._replace(log_weights=near.log_weights + gap)


def _greedy_mode(problem: Problem, n_terms: int) -> Floats:
    model = np.zeros(n_terms, dtype=bool)
    best, mode = -math.inf, np.full(len(problem.columns) + 1, np.nan)
    for flip in [[], *range(n_terms), *range(n_terms)]:
        proposal = model.copy()
        proposal[flip] ^= True
        score, proposal_mode = laplace(problem, proposal, mode)
        if score > best:
            model, best, mode = proposal, score, proposal_mode
    return mode
