"""Correct a surrogate by what the exact scores have shown of its errors."""

import numpy as np

from pymc_heckbvs.evidence.surrogate import Surrogate, join
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.targets import Approximation, approximate_scores
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Mask


def levelled(scores: Scores, surrogate: Surrogate) -> Surrogate:
    """Shift the surrogate so that it is exact at its one anchor."""
    (guess,) = approximate_scores(Approximation.of(scores.space, surrogate), surrogate.anchors)
    gap = scores(surrogate.anchors[0]) - guess
    return surrogate._replace(log_weights=surrogate.log_weights + gap)


def probe(scores: Scores, surrogate: Surrogate) -> None:
    """Score the models one term away from the surrogate's one anchor, bar hopeless additions.

    A chain cannot visit what the surrogate rates far too low, so no weight would reveal
    it. Without one of its terms, a model may have a mode of ρ that the anchor lacks.
    """
    (anchor,) = surrogate.anchors
    neighbours = anchor ^ np.eye(len(anchor), dtype=bool)[scores.space.free]
    guesses = approximate_scores(Approximation.of(scores.space, surrogate), neighbours)
    wanted = anchor[scores.space.free] | (guesses > scores(anchor) - tuning.NEGLIGIBLE)
    scores.of(neighbours[wanted], "Checking the approximation")


def underrated(scores: Scores, surrogate: Surrogate) -> Mask | None:
    """Return the best scored model that matters and that the surrogate rates far too low."""
    models, exact = scores.ranked()
    matters = exact > exact[0] - tuning.MATTERS
    errors = exact[matters] - approximate_scores(
        Approximation.of(scores.space, surrogate), models[matters]
    )
    return (
        models[(errors > tuning.ADDITIVE).argmax()].copy()
        if (errors > tuning.ADDITIVE).any()
        else None
    )


def calibrated(scores: Scores, parts: list[Surrogate], typical: float, strict: bool) -> Surrogate:
    """Join surrogates of one anchor each, regressing their errors on the flips from the anchor.

    Models count less the further they score below `typical`. Rating a model far too high only
    wastes draws, and mending that can hide others, so it is done only if `strict`.
    """
    models, exact = scores.ranked()
    distances = np.array([(models ^ part.anchors).sum(axis=1) for part in parts])
    corrected = []
    for part, distance in zip(parts, distances, strict=True):
        guesses = approximate_scores(Approximation.of(scores.space, part), models)
        errors, highest = exact - guesses, np.maximum(exact, guesses)
        # A much higher exact score means another mode of ρ, which does not carry over to other
        # models. A lower one is this part's fault, whichever anchor is nearest.
        own = distance <= np.maximum(distances.min(axis=0), 1)
        own &= (np.abs(errors) < tuning.ADDITIVE * np.sqrt(distance)) & (
            exact > typical - 2 * tuning.NEGLIGIBLE
        )
        own |= strict & (errors < -tuning.ADDITIVE) & (guesses > typical - 2 * tuning.NEGLIGIBLE)
        weights = np.exp(np.minimum(highest[own] - typical, 0))
        by_term, by_distance = _regress(models[own] ^ part.anchors, errors[own], weights)
        corrected.append(part._replace(by_term=by_term[None], by_distance=by_distance[None]))
    return join(corrected)


def _regress(flips: Mask, errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Fit an error for each term flipped, and one for each pair of flips."""
    distance, seen = flips.sum(axis=1), flips.any(axis=0)
    features = np.column_stack([flips[:, seen], distance * (distance - 1) / 2])
    weighted = features.T * weights
    solution = np.linalg.solve(
        weighted @ features + tuning.RIDGE * np.eye(len(weighted)), weighted @ errors
    )
    *slopes, per_pair = solution.round(5)  # BLAS rounds differently on different numbers of cores
    by_term = np.zeros(len(seen))
    reach = np.minimum(np.arange(len(seen) + 1), distance.max(initial=0))
    by_term[seen] = slopes
    return by_term, per_pair * reach * (reach - 1) / 2
