"""A search's posterior as a list of models with weights, for averaging over."""

import numpy as np
from scipy.special import logit, softmax

from pymc_heckbvs.search.posterior import Findings
from pymc_heckbvs.search.reweighting import distinct
from pymc_heckbvs.search.scores import Scores
from pymc_heckbvs.search.space import with_margins
from pymc_heckbvs.support.arrays import Floats, Mask

_RAKINGS = 10
_RARE = 0.01
_NEIGHBOURS = 8


def weighted_models(findings: Findings) -> tuple[Mask, Floats]:
    """Return distinct models, most probable first, and weights that sum to one."""
    if findings.trace is None:
        return findings.models, findings.probabilities
    drawn = findings.trace.models.reshape(findings.trace.weights.size, -1)
    first, of_draw = distinct(drawn)
    weights = np.bincount(of_draw, np.nan_to_num(findings.trace.weights.ravel(), nan=1.0))
    weights = _raked(drawn[first], weights / weights.sum(), findings.pip)
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return drawn[first[order]], weights[order]


def _raked(models: Mask, weights: Floats, pip: Floats) -> Floats:
    """Match the inclusion probabilities, which are more precise than the draws' frequencies."""
    share = np.einsum("m,mj->j", weights, models)
    uncertain = np.minimum(np.minimum(share, 1 - share), np.minimum(pip, 1 - pip)) > _RARE
    for j in np.tile(np.flatnonzero(uncertain), _RAKINGS):
        gap = logit(pip[j]) - logit(weights[models[:, j]].sum())
        weights = weights * np.exp(gap * models[:, j])
        weights /= weights.sum()
    return weights


def models_with(term: int, models: Mask, scores: Scores) -> tuple[Mask, Floats] | None:
    """Weigh the best models that have a rare term, and the best of all with it added."""
    single = np.arange(models.shape[1]) == term
    added = [with_margins(model | single, scores.space.needs) for model in models[:_NEIGHBOURS]]
    least = with_margins(scores.space.forced | single, scores.space.needs)
    candidates = np.unique([least, *added, *models[models[:, term]][: 2 * _NEIGHBOURS]], axis=0)
    log_posteriors = scores.of(candidates)
    return (candidates, softmax(log_posteriors)) if np.isfinite(log_posteriors).any() else None
