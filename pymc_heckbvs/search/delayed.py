"""Delayed acceptance (Christen and Fox 2005): the surrogate proposes, and exact scores decide."""

import math
from collections.abc import Callable

import numpy as np

from pymc_heckbvs.search.gibbs import Chain, Draws, Moves
from pymc_heckbvs.search.targets import Approximation, approximate_scores
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask


class DelayedChain:
    def __init__(
        self,
        score: Callable[[Mask], float],
        target: Approximation,
        moves: Moves,
        start: Mask,
        rng: np.random.Generator,
    ) -> None:
        self.target, self.score, self.moves, self.model, self.rng = target, score, moves, start, rng

    def advance(self, sweeps: int) -> Draws:
        draws = Draws.blank(self.model, sweeps)
        for t in range(sweeps):
            draws.scores[t] = self.sweep(draws.conditionals[t])
            draws.models[t] = self.model
        return draws

    def sweep(self, conditionals: Floats) -> float:
        """Take a few terms at a time, since a poor surrogate is still fair over short distances."""
        terms, groups = self.moves.terms, self.moves.groups
        count = math.ceil(len(terms) / tuning.DELAYED_BLOCK)
        parts = (np.array_split(self.rng.permutation(each), count) for each in (terms, groups))
        for block, own in zip(*parts, strict=True):
            conditionals[block] = self.step(Moves(block, own, 1, block), 1)[1][block]
        return self.score(self.model)

    def step(self, moves: Moves, sweeps: int) -> tuple[float, Floats]:
        """Return the new model's score, and an estimate of its expectation."""
        current, (proposal, expected) = self.model, self.propose(moves, sweeps)
        pair = np.array([current, proposal])
        exact, guess = list(map(self.score, pair)), approximate_scores(self.target, pair).tolist()
        gain = (exact[1] - guess[1]) - (exact[0] - guess[0])
        chance = 0.0 if math.isnan(gain) else math.exp(min(gain, 0.0))
        moved = int(self.rng.random() < chance)
        self.model = pair[moved]
        return exact[moved], expected + (1 - chance) * (current.astype(float) - proposal)

    def propose(self, moves: Moves, sweeps: int) -> tuple[Mask, Floats]:
        """Sweep forwards, swap, and sweep backwards, which makes the whole move reversible."""
        terms, groups, swaps, among = moves
        back_terms, back_groups = terms[::-1].copy(), groups[::-1].copy()
        chain, conditionals = Chain(self.target, moves, self.model, self.rng), []
        for chain.moves, count in (
            (Moves(terms, groups, 0, among), sweeps),
            (Moves(terms[:0], groups[:0], swaps, among), sweeps),
            (Moves(terms[:0], back_groups, 0, among), 1),
            (Moves(back_terms, back_groups, 0, among), sweeps - 1),
            (Moves(back_terms, groups[:0], 0, among), 1),
        ):
            drawn = chain.advance(count).conditionals
            conditionals += [drawn] if len(chain.moves.terms) == len(terms) else []
        return chain.model, np.concatenate(conditionals)[sweeps // 2 :].mean(axis=0)
