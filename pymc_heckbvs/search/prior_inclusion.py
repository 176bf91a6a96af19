"""Each term's prior probability of inclusion, given heredity and the cap on size."""

import functools
import itertools

import numpy as np
from scipy import special

from pymc_heckbvs.search.gibbs import Chain, Moves
from pymc_heckbvs.search.paired_inclusion import paired_inclusion
from pymc_heckbvs.search.space import ModelSpace
from pymc_heckbvs.support.arrays import Floats

_MOST_SETS_OF_MARGINS = 4096


def prior_inclusion(space: ModelSpace) -> Floats:
    is_paired = space.pairing.known.size > 1
    exact = paired_inclusion(space, _MOST_SETS_OF_MARGINS) if is_paired else _over_margins(space)
    return _sampled(space) if exact is None else exact


def _over_margins(space: ModelSpace) -> Floats | None:
    """Sum over which margins are in; the other terms then interact only through the size."""
    is_margin = np.isin(np.arange(len(space.forced)), space.needs[:, 1])
    cores = list(
        itertools.islice(
            space.models(np.flatnonzero(is_margin & ~space.forced)), _MOST_SETS_OF_MARGINS + 1
        )
    )
    if len(cores) > _MOST_SETS_OF_MARGINS:
        return None
    log_odds, kind = np.unique(space.by_term, return_inverse=True)
    of_kinds = functools.cache(
        lambda size, counts: _kinds_of_term(space.by_size[size:], log_odds, counts)
    )
    log_weights, inclusion = [], []
    for core in cores:
        eligible = ~is_margin & ~space.forced
        eligible[space.needs[~core[space.needs[:, 1]], 0]] = False
        counts = tuple(np.bincount(kind[eligible], minlength=len(log_odds)))
        log_weight, by_kind = of_kinds(int((core & ~space.forced).sum()), counts)
        log_weights.append(log_weight + space.by_term[core].sum())
        inclusion.append(np.where(eligible, by_kind[kind], core))
    return np.where(space.forced, 1.0, special.softmax(log_weights) @ np.array(inclusion))


def _kinds_of_term(
    by_size: Floats, log_odds: Floats, counts: tuple[int, ...]
) -> tuple[float, Floats]:
    """Return the log total weight of all subsets, and the inclusion probability of each kind.

    There are `counts[k]` terms with `log_odds[k]`. This is the forward-backward
    algorithm, with the size so far as the state.
    """
    sizes, ways = np.arange(len(by_size)), []
    for odds, count in zip(log_odds, counts, strict=True):
        taken = sizes[: count + 1]
        ways.append(taken * odds - np.log(count + 1) - special.betaln(taken + 1, count - taken + 1))

    def shifted(values: Floats, steps: Floats, sign: int) -> Floats:
        position = sizes[:, None] + sign * np.arange(len(steps))
        inside = (position >= 0) & (position < len(sizes))
        return np.where(inside, values[position * inside], -np.inf) + steps

    later = [by_size]
    for way in reversed(ways):
        later.insert(0, np.logaddexp.reduce(shifted(later[0], way, 1), axis=1))
    earlier, inclusion = np.where(sizes == 0, 0.0, -np.inf), np.zeros(len(counts))
    for k, way in enumerate(ways):
        by_taken = np.exp(earlier[:, None] + shifted(later[k + 1], way, 1) - later[0][0]).sum(
            axis=0
        )
        inclusion[k] = by_taken @ np.arange(len(way)) / max(counts[k], 1)
        earlier = np.logaddexp.reduce(shifted(earlier, way, -1), axis=1)
    return later[0][0], inclusion


def _sampled(space: ModelSpace) -> Floats:
    chain = Chain(
        space, Moves.plain(space.free, len(space.forced)), space.forced, np.random.default_rng(0)
    )
    blocks = max(2, 10_000 // len(space.free))
    return np.mean(
        [chain.advance(1000).conditionals.mean(axis=0, dtype=float) for _ in range(1 + blocks)][1:],
        axis=0,
    )
