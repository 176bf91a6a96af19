"""Each term's prior probability under the paired prior, given heredity and the cap on size.

Given π and κ, groups of terms that no pair or margin links are independent but for their total
size. So each group is enumerated alone, as a polynomial in its size at every node.
"""

import collections
import functools
import itertools

import numpy as np
from scipy import sparse

from pymc_heckbvs.search.space import ModelSpace
from pymc_heckbvs.support.arrays import Floats, Indices, Mask

type Polynomial = Floats  # by size and node


def paired_inclusion(space: ModelSpace, most_models: int) -> Floats | None:
    """None if some group has more than `most_models`."""
    is_capped = space.max_size < len(space.free)
    if not (is_capped or len(space.needs)):
        chances = np.exp(space.pairing.log_masses) @ np.exp(space.pairing.log_chances)
        inclusion = np.where(space.forced, 1.0, chances[5])
        inclusion[space.pairing.pairs] = chances[1:3] + chances[3]
        return inclusion
    kinds = collections.defaultdict[bytes, list[tuple[Indices, Mask]]](list)
    for terms in _groups(space):
        models = np.array(list(itertools.islice(space.models(terms), most_models + 1)))
        if len(models) > most_models:
            return None
        states = space.pairing.among(terms).states(models)
        kinds[states.tobytes() + models[:, terms].tobytes()].append((terms, models))

    length = space.max_size + 1 if is_capped else 1  # with no cap, sizes need not be told apart
    weights, sizes, own = [], [], []
    for (terms, models), *_ in kinds.values():
        states = space.pairing.among(terms).states(models)
        weights.append(np.exp(states @ space.pairing.log_chances.T))
        sizes.append(models[:, terms].sum(axis=1) * is_capped)
        own.append((np.arange(length)[:, None] == sizes[-1]) @ weights[-1])
    counts, inclusion = [len(groups) for groups in kinds.values()], space.forced.astype(float)
    for k, groups in enumerate(kinds.values()):
        powers = (_power(own[j], count - (j == k)) for j, count in enumerate(counts))
        room = np.cumsum(functools.reduce(_times, powers), axis=0)[length - 1 - sizes[k]]
        by_model = (weights[k] * room) @ np.exp(space.pairing.log_masses)
        for terms, models in groups:
            inclusion[terms] = by_model @ models[:, terms] / by_model.sum()
    return inclusion


def _groups(space: ModelSpace) -> list[Indices]:
    links = np.vstack([space.needs, space.pairing.pairs])
    links, size = links[~space.forced[links].any(axis=1)], len(space.forced)
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), shape=(size, size))
    group = sparse.csgraph.connected_components(graph, directed=False)[1][space.free]
    return [space.free[group == label] for label in np.unique(group)]


def _times(one: Polynomial, other: Polynomial) -> Polynomial:
    """Sizes past the cap are cut off."""
    product = np.zeros_like(one)
    for size in np.flatnonzero(other.any(axis=1)):
        product[size:] += other[size] * one[: len(one) - size]
    return product


def _power(base: Polynomial, exponent: int) -> Polynomial:
    if exponent == 0:
        return np.eye(len(base), 1) * np.ones_like(base)
    half = _power(base, exponent // 2)
    return _times(_times(half, half), base) if exponent % 2 else _times(half, half)
