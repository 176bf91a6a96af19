"""Markov chains over models: the paper's Gibbs scan, with optional moves of several terms.

The same functions run in Python on exact scores and compiled on approximate ones.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import either, entry_point
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Target, log_posterior
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class Moves(NamedTuple):
    """What a sweep tries, in this order."""

    terms: Indices  # flipped one at a time
    groups: Mask  # each row's terms are flipped together
    swaps: int  # random exchanges of a term in the model for one outside it
    swapped: Indices  # the terms that those choose from

    @classmethod
    def plain(cls, terms: Indices, n_terms: int) -> Moves:
        return cls(terms, np.zeros((0, n_terms), dtype=bool), 0, terms)

    @property
    def uniforms_per_sweep(self) -> int:
        return len(self.terms) + len(self.groups) + 3 * self.swaps


class Draws(NamedTuple):
    """One entry for each sweep."""

    models: Mask
    scores: Floats
    conditionals: Floats  # each term's probability given the others, as the scan passed it

    @classmethod
    def blank(cls, model: Mask, sweeps: int) -> Draws:
        models = np.tile(model, (sweeps, 1))
        return cls(models, np.empty(sweeps), models.astype(np.float32))

    @classmethod
    def joined(cls, parts: Iterable[Draws], join: Callable[[Any], Any]) -> Draws:
        return cls(*map(join, zip(*parts, strict=True)))


@either
def _chance(gain: float) -> float:
    return 1.0 / (1.0 + math.exp(min(-gain, 700.0))) if gain > -math.inf else 0.0


@either
def _scan(
    target: Target,
    terms: Indices,
    model: Mask,
    score: float,
    uniforms: Floats,
    conditionals: Floats,
) -> float:
    for k, j in enumerate(terms):
        model[j] = not model[j]
        proposed = log_posterior(target, model)
        chance = _chance(proposed - score)
        conditionals[j] = chance if model[j] else 1.0 - chance
        if uniforms[k] < chance:
            score = proposed
        else:
            model[j] = not model[j]
    return score


@either
def _flip(model: Mask, group: Mask) -> None:
    for j in range(len(model)):
        model[j] ^= group[j]


@either
def _flip_groups(
    target: Target, groups: Mask, model: Mask, score: float, uniforms: Floats
) -> float:
    for k in range(len(groups)):
        _flip(model, groups[k])
        proposed = log_posterior(target, model)
        if uniforms[k] < _chance(proposed - score):
            score = proposed
        else:
            _flip(model, groups[k])
    return score


@either
def _pick(terms: Indices, model: Mask, included: bool, uniform: float) -> int:
    """Choose evenly among the terms in that state; -1 if there are none."""
    count = 0
    for j in terms:
        count += model[j] == included
    rank = int(uniform * count)
    for j in terms:
        if model[j] == included:
            if rank == 0:
                return int(j)
            rank -= 1
    return -1


@either
def _swap(target: Target, terms: Indices, model: Mask, score: float, uniforms: Floats) -> float:
    leaving = _pick(terms, model, True, uniforms[0])
    entering = _pick(terms, model, False, uniforms[1])
    if leaving < 0 or entering < 0:
        return score
    model[leaving], model[entering] = False, True
    proposed = log_posterior(target, model)
    if uniforms[2] < _chance(proposed - score):
        return proposed
    model[leaving], model[entering] = True, False
    return score


@either
def sweep(target: Any, moves: Moves, model: Mask, uniforms: Floats, draws: Draws) -> None:
    score = log_posterior(target, model)
    for t in range(len(uniforms)):
        score = _scan(target, moves.terms, model, score, uniforms[t], draws.conditionals[t])
        rest = uniforms[t][len(moves.terms) :]
        score = _flip_groups(target, moves.groups, model, score, rest)
        for k in range(moves.swaps):
            score = _swap(target, moves.swapped, model, score, rest[len(moves.groups) + 3 * k :])
        draws.scores[t] = score
        for j in range(len(model)):
            draws.models[t, j] = model[j]


_compiled_sweep = entry_point(sweep)


class Chain:
    """A chain's draws depend on its generator, not on how its sweeps are divided into calls."""

    def __init__(self, target: Target, moves: Moves, start: Mask, rng: np.random.Generator) -> None:
        self.target, self.moves, self.model, self.rng = target, moves, start.copy(), rng

    def advance(self, sweeps: int) -> Draws:
        uniforms = self.rng.random((sweeps, self.moves.uniforms_per_sweep))
        draws = Draws.blank(self.model, sweeps)
        run = sweep if isinstance(self.target, Scores) else _compiled_sweep
        run(self.target, self.moves, self.model, uniforms, draws)
        return draws
