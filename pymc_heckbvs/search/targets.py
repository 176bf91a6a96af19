"""The log posteriors that a chain can follow: exact, approximate, or the prior alone."""

from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point, implements, kernel
from pymc_heckbvs.evidence.surrogate import (
    Surrogate,
    Workspace,
    approximate_log_marginal,
    new_workspace,
)
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.space import ModelSpace, log_prior
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class Approximation(NamedTuple):
    """A surrogate with a cache, which threads may share, and working memory for one thread."""

    space: ModelSpace
    surrogate: Surrogate
    work: Workspace
    term_codes: Indices  # a model's code is the exclusive-or of its terms' (Zobrist 1970)
    cache: Indices  # rows (score's bits, those bits ^ the model's code)

    @classmethod
    def of(cls, space: ModelSpace, surrogate: Surrogate, slots: int = 2**10) -> Approximation:
        term_codes = np.random.default_rng(0).integers(2**63, size=len(space.forced))
        cache = np.zeros((slots, 2), dtype=np.int64)
        return cls(space, surrogate, new_workspace(surrogate.prior), term_codes, cache)

    def for_another_thread(self) -> Approximation:
        return self._replace(work=new_workspace(self.surrogate.prior))


type Target = Scores | Approximation | ModelSpace


def log_posterior(target: Any, model: Mask) -> float:
    """Score a model. Python calls this with `Scores`, compiled code with the other targets."""
    return float(target(model))


@implements(log_posterior)
def _compiled_log_posterior(target: Any, model: Any) -> Any:
    function = COMPILED_SCORES[target.instance_class]
    return lambda target, model: function(target, model)


@kernel
def _approximate(target: Approximation, model: Mask) -> float:
    code = -1  # the sign bit stays set, so no code is that of an empty slot
    for j in range(len(model)):
        code ^= target.term_codes[j] * model[j]
    slot = target.cache[code & (len(target.cache) - 1)]
    bits = slot[0]
    if bits ^ slot[1] == code:  # this fails, too, for a slot that another thread is writing
        return np.int64(bits).view(np.float64)
    score = log_prior(target.space, model)
    if score > -np.inf:
        score += approximate_log_marginal(target.surrogate, target.work, model)
    bits = np.float64(score).view(np.int64)
    slot[0], slot[1] = bits, bits ^ code
    return score


COMPILED_SCORES: dict[type, Any] = {Approximation: _approximate, ModelSpace: log_prior}


@entry_point
def approximate_scores(target: Approximation, models: Mask) -> Floats:
    scores = np.empty(len(models))
    for i in range(len(models)):
        scores[i] = _approximate(target, models[i])
    return scores
