"""Which models are allowed, and their prior probabilities."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.design import Term
from pymc_heckbvs.priors import ModelPrior
from pymc_heckbvs.search.pairing import Pairing, log_pairing
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class ModelSpace(NamedTuple):
    """Models are masks over the terms. A model's size counts only its free terms."""

    forced: Mask
    needs: Indices  # rows (interaction, one of its margins); margins come first among the terms
    by_size: Floats  # the log prior's weights, up to the largest size allowed
    by_term: Floats
    pairing: Pairing

    @classmethod
    def of(
        cls, terms: Sequence[Term], forced: Mask, prior: ModelPrior, max_terms: int | None
    ) -> ModelSpace:
        position = {term.key: j for j, term in enumerate(terms)}
        pairs = [
            (j, position[term.equation, margin])
            for j, term in enumerate(terms)
            for margin in term.margins
        ]
        needs = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        forced = with_margins(forced, needs)
        weights = prior.log_weights(list(position), int((~forced).sum()))
        by_size = weights.by_size if max_terms is None else weights.by_size[: max_terms + 1]
        pairing = Pairing.of(terms, ~forced, weights.instruments)
        return cls(forced, needs, by_size, np.where(forced, 0.0, weights.by_term), pairing)

    @property
    def free(self) -> Indices:
        return np.flatnonzero(~self.forced)

    @property
    def max_size(self) -> int:
        return len(self.by_size) - 1

    def models(self, among: Indices | None = None) -> Iterator[Mask]:
        """Yield every allowed model whose free terms are `among` these (by default, any)."""
        terms = self.free if among is None else among
        margins = [self.needs[self.needs[:, 0] == j, 1].tolist() for j in terms]

        def extend(model: Mask, first: int, size: int) -> Iterator[Mask]:
            yield model
            # Last term first, which keeps the recursion shallow until many models are out.
            for k in range(len(terms) - 1, first - 1, -1) if size < self.max_size else ():
                if all(model[margin] for margin in margins[k]):
                    larger = model.copy()
                    larger[terms[k]] = True
                    yield from extend(larger, k + 1, size + 1)

        return extend(self.forced.copy(), 0, 0)

    def random_model(self, size: int, rng: np.random.Generator) -> Mask:
        """Return an allowed model with at most `size` free terms."""
        model = self.forced.copy()
        for j in rng.permutation(self.free)[:size]:
            larger = with_margins(model | (np.arange(len(model)) == j), self.needs)
            if (larger & ~self.forced).sum() <= min(size, self.max_size):
                model = larger
        return model


def with_margins(model: Mask, needs: Indices) -> Mask:
    complete = model.copy()
    complete[needs[model[needs[:, 0]], 1]] = True
    return complete


@entry_point
def log_prior(space: ModelSpace, model: Mask) -> float:
    """Return the log prior up to a constant, or minus infinity if the model is not allowed."""
    for k in range(len(space.needs)):
        if model[space.needs[k, 0]] and not model[space.needs[k, 1]]:
            return -math.inf
    size, total = 0, 0.0
    for j in range(len(model)):
        if model[j] and not space.forced[j]:
            size, total = size + 1, total + space.by_term[j]
    if size >= len(space.by_size):
        return -math.inf
    return total + space.by_size[size] + log_pairing(space.pairing, model)
