"""Warm-up: find the peaks of the posterior and build a surrogate that is right around them."""

import itertools
import math

import numpy as np

from pymc_heckbvs.arrays import Mask
from pymc_heckbvs.evidence.surrogate import Surrogate
from pymc_heckbvs.search.calibration import HOPELESS
from pymc_heckbvs.search.gibbs import Chain, Moves
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Approximation, approximate_scores

_LARGEST_START = 30
_CORRELATED = 0.8


def dispersed_start(scores: Scores, share: float, rng: np.random.Generator) -> Mask:
    """Return a random model of positive probability, `share` of the way from small to large."""
    size = round(share * min(scores.space.max_size, _LARGEST_START))
    while scores(model := scores.space.random_model(size, rng)) == -math.inf and size > 0:
        size //= 2
    return model


def find_peaks(scores: Scores, starts: list[Mask], rng: np.random.Generator) -> tuple[list[Surrogate], list[Mask]]:
    """Climb from each start. Return surrogates for the peaks that matter, and every summit."""
    jobs = zip(starts, rng.spawn(len(starts)), strict=True)
    found = scores.workers.map(lambda job: _climb(scores, *job), jobs, "Finding probable models")
    peaks = [peak for peak in found if peak is not None]
    return _distinct(scores, peaks), [peak.anchors[0] for peak in peaks]


def _climb(scores: Scores, model: Mask, rng: np.random.Generator) -> Surrogate | None:
    """Move to the best model that the surrogate finds, expand there, and repeat while that helps."""
    while (surrogate := scores.evidence.surrogate_around(model)) is not None:
        target = Approximation.of(scores.space, surrogate)
        draws = Chain(target, _moves(target, _correlated_pairs(surrogate)), model, rng).advance(10)
        best = draws.models[draws.scores.argmax()]
        if scores(best) <= scores(model):
            break
        model = best
    return surrogate


def _distinct(scores: Scores, peaks: list[Surrogate]) -> list[Surrogate]:
    """Return the peaks that matter, except those that a better one already describes."""
    kept: list[Surrogate] = []
    for peak in sorted(peaks, key=lambda peak: -scores(peak.anchors[0])):
        score = scores(peak.anchors[0])
        if kept and score < scores(kept[0].anchors[0]) - HOPELESS:
            break
        guesses = [approximate_scores(Approximation.of(scores.space, other), peak.anchors)[0] for other in kept]
        if not any(abs(guess - score) < 0.3 for guess in guesses):
            kept.append(peak)
    return kept


def informed_moves(target: Approximation, peaks: list[Mask]) -> Moves:
    """Add the moves that single flips would rarely make: between substitutes and between peaks."""
    jumps = [one ^ other for one, other in itertools.combinations(peaks, 2)]
    pairs = [group for anchor in target.surrogate.anchors for group in _substitutes(target, anchor)]
    return _moves(target, [*_correlated_pairs(target.surrogate), *pairs, *jumps])


def _moves(target: Approximation, groups: list[Mask]) -> Moves:
    space, single = target.space, np.eye(len(target.space.forced), dtype=bool)
    with_margins = [single[j] | single[space.needs[space.needs[:, 0] == j, 1]].any(axis=0) for j in set(space.needs[:, 0])]
    candidates = [group & ~space.forced for group in groups + with_margins]
    distinct = {group.tobytes(): group for group in candidates if group.sum() > 1}
    # At a cap on size, swaps are how a chain moves.
    swaps = len(space.free) if space.max_size < len(space.free) else 2
    return Moves(space.free, np.array(list(distinct.values()), dtype=bool).reshape(-1, len(single)), swaps)


def _correlated_pairs(surrogate: Surrogate) -> list[Mask]:
    """Pair each column's term with that of the column most like it, if they are close."""
    term, single = surrogate.prior.term, np.eye(surrogate.anchors.shape[1], dtype=bool)
    likeness = np.abs(surrogate.prior.mean_products) * (term[:, None] != term)
    close = np.flatnonzero(likeness.max(axis=1) > _CORRELATED)
    return [single[term[i]] | single[term[likeness[i].argmax()]] for i in close]


def _substitutes(target: Approximation, anchor: Mask) -> list[Mask]:
    """Return the plausible flips of two terms that are much likelier than either flip alone."""
    single = np.eye(len(anchor), dtype=bool)[target.space.free]
    peak, alone = approximate_scores(target, anchor[None])[0], approximate_scores(target, anchor ^ single)
    pairs = []
    for k in np.flatnonzero(anchor[target.space.free]):
        together = approximate_scores(target, anchor ^ single[k] ^ single)
        shortcuts = (together > peak - 6) & (together > np.maximum(alone, alone[k]) + 1)
        pairs += [single[k] | other for other in single[shortcuts]]
    return pairs
