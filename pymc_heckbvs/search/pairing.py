"""The paired prior's weight for a model, which depends on four counts."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.design import Term
from pymc_heckbvs.design.names import pairs_among
from pymc_heckbvs.priors.paired import quadrature, sparsity
from pymc_heckbvs.support.arrays import Floats, Indices, Mask

_MOST_TABLED = 40  # of each count. A model with more takes longer to score than to weigh.


class Pairing(NamedTuple):
    """Under any other prior, it has no terms, and the log weight is zero."""

    pairs: Indices  # rows (outcome term, the same term in selection), both free
    single: Indices  # the other free terms
    tied: Floats  # κ at each node of the integral over π and κ
    log_masses: Floats  # of those nodes
    log_chances: Floats  # by node and state
    known: Floats  # log weights by the four counts, while they are small; zero until first needed

    @classmethod
    def of(cls, terms: Sequence[Term], free: Mask, instruments: float | None) -> Pairing:
        free = free & (instruments is not None)
        pairs = np.array(pairs_among([term.key for term in terms]), dtype=np.int64).reshape(-1, 2)
        pairs = pairs[free[pairs].all(axis=1)]
        single = np.setdiff1d(np.flatnonzero(free), pairs)
        known = np.zeros(np.minimum([len(pairs)] * 3 + [len(single)], _MOST_TABLED) + 1)
        offered = [term for term in itertools.compress(terms, free) if term.equation == "outcome"]
        b = sparsity(len(offered), offered[0].values.shape[1]) if offered else 1.0
        rule = quadrature(len(pairs), len(single), instruments or 0.0, b)
        return cls(pairs, single, *rule, known)

    def among(self, terms: Indices) -> Pairing:
        """Count only these terms."""
        pairs = self.pairs[np.isin(self.pairs[:, 0], terms)]
        return self._replace(pairs=pairs, single=np.intersect1d(self.single, terms))

    def states(self, models: Mask) -> Floats:
        """Count each model's pairs and single terms in each of the six states."""
        of_pair, is_in = models[:, self.pairs] @ [1, 2], models[:, self.single]
        counts = [*(of_pair == state for state in range(4)), ~is_in, is_in]
        return np.column_stack([count.sum(axis=1) for count in counts]).astype(float)

    def mean_tied(self, models: Mask, weights: Floats) -> float:
        """Return the mean of κ over these weighted models."""
        states, of_model = np.unique(self.states(models), axis=0, return_inverse=True)
        means = [softmax(self.log_masses + self.log_chances @ own) @ self.tied for own in states]
        return float(np.bincount(of_model.ravel(), weights) @ means / weights.sum())


@inlined
def log_pairing(pairing: Pairing, model: Mask) -> float:
    outcome = selection = both = alone = 0
    for k in range(len(pairing.pairs)):
        first, second = model[pairing.pairs[k, 0]], model[pairing.pairs[k, 1]]
        outcome, selection, both = outcome + first, selection + second, both + (first and second)
    for j in pairing.single:
        alone += model[j]
    key = outcome - both, selection - both, both, alone
    if max(key) > _MOST_TABLED:
        return _integrated(pairing, key)
    if pairing.known.size > 1 and pairing.known[key] == 0.0:
        pairing.known[key] = _integrated(pairing, key)  # threads that race write the same value
    return float(pairing.known[key])


@kernel
def _integrated(pairing: Pairing, key: tuple[int, int, int, int]) -> float:
    outcome, selection, both, alone = key
    neither = len(pairing.pairs) - outcome - selection - both
    counts = neither, outcome, selection, both, len(pairing.single) - alone, alone
    top, mass = -math.inf, 0.0
    for node in range(len(pairing.log_masses)):
        value = pairing.log_masses[node]
        for state in range(len(counts)):
            value += counts[state] * pairing.log_chances[node, state]
        if value > top:
            top, mass = value, mass * math.exp(top - value)
        mass += math.exp(value - top)
    return top + math.log(mass)
