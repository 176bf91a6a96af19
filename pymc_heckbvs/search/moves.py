"""Choose the moves of several terms that help a chain where single flips are slow."""

import itertools

import numpy as np

from pymc_heckbvs.compiled.lanes import WIDTH
from pymc_heckbvs.evidence.surrogate import Surrogate
from pymc_heckbvs.search.gibbs import Moves
from pymc_heckbvs.search.space import with_margins
from pymc_heckbvs.search.targets import Approximation, approximate_scores
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Mask


def informed_moves(target: Approximation, peaks: list[Mask]) -> Moves:
    """Add the moves that single flips would rarely make: between substitutes and between peaks."""
    jumps = [one ^ other for one, other in itertools.combinations(peaks, 2)]
    pairs = [group for anchor in target.surrogate.anchors for group in _substitutes(target, anchor)]
    return basic_moves(target, pairs + jumps)


def basic_moves(target: Approximation, groups: list[Mask]) -> Moves:
    """Besides `groups`, flip interactions with their margins, and correlated or paired terms."""
    space, single = target.space, np.eye(len(target.space.forced), dtype=bool)
    families = [with_margins(single[j], space.needs) for j in set(space.needs[:, 0])]
    families += [single[one] | single[other] for one, other in space.pairing.pairs]
    candidates = [
        group & ~space.forced for group in groups + families + _correlated_pairs(target.surrogate)
    ]
    distinct = {group.tobytes(): group for group in candidates if group.sum() > 1}
    # At a cap on size, swaps are how a chain moves.
    swaps = len(space.free) if space.max_size < len(space.free) else 2
    together = np.array(list(distinct.values()), dtype=bool).reshape(-1, len(single))
    return Moves(space.free, together, swaps, space.free)


def _correlated_pairs(surrogate: Surrogate) -> list[Mask]:
    """Pair each column's term with that of the column most like it, if they are close.

    Columns are alike in the data, or in the posterior's curvature: near ρ = ±1, a variable
    enters both equations or neither.
    """
    term, single = surrogate.prior.term, np.eye(surrogate.anchors.shape[1], dtype=bool)
    pairs = []
    for products in (surrogate.prior.mean_products, *surrogate.expansions[:, :-1, :, WIDTH // 2]):
        length = np.sqrt(np.maximum(np.diag(products), 1e-300))
        likeness = np.abs(products) / np.outer(length, length) * (term[:, None] != term)
        close = np.flatnonzero(likeness.max(axis=1) > tuning.CORRELATED)
        pairs += [single[term[i]] | single[term[likeness[i].argmax()]] for i in close]
    return pairs


def _substitutes(target: Approximation, anchor: Mask) -> list[Mask]:
    """Return the plausible flips of two terms that are much likelier than either flip alone."""
    single = np.eye(len(anchor), dtype=bool)[target.space.free]
    peak = approximate_scores(target, anchor[None])[0]
    alone = approximate_scores(target, anchor ^ single)
    pairs = []
    for k in np.flatnonzero(anchor[target.space.free]):
        together = approximate_scores(target, anchor ^ single[k] ^ single)
        shortcuts = (together > peak - 6) & (together > np.maximum(alone, alone[k]) + 1)
        pairs += [single[k] | other for other in single[shortcuts]]
    return pairs
