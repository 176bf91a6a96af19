"""What one look at the rows so far finds."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from pymc_heckbvs.search import ModelSpace
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import InputError

MOST_MODELS = 2**16
MEASURES = ("pip", "mcse", "set_based", "mixed", "renormalised")


class Look(NamedTuple):
    n_rows: int
    measures: Floats  # by term and `MEASURES`; the last three are NaN without a confidence set
    set_size: int
    set_rows: int  # the rows that the set rests on
    converged: bool


def every_model(space: ModelSpace) -> Mask:
    models = list(itertools.islice(space.models(), MOST_MODELS + 1))
    if len(models) > MOST_MODELS:
        raise InputError(
            f"A confidence set follows every model, and there are over {MOST_MODELS:,}. Use fewer "
            "terms, or force or max_terms, or pass confidence_set=None."
        )
    return np.array(models)


def heuristic_log_values(log_marginals: Floats, look: int, rate: float) -> Floats:
    """Equations (2) and (6) of Arnold and Ly (2025), with the loss negated and already summed."""
    regular = np.isfinite(log_marginals)
    count, values = int(regular.sum()), np.full(len(log_marginals), -np.inf)
    if count > 1:
        scaled = rate * count / (count - 1) * log_marginals[regular]
        best = scaled.argmax()
        with np.errstate(divide="ignore"):
            others = logsumexp(scaled) + np.log1p(-softmax(scaled))
        others[best] = logsumexp(np.delete(scaled, best))
        values[regular] = others - np.log(count - 1) - scaled - look / 8
    return values


def set_measures(pip: Floats, models: Mask, survives: Mask, log_posteriors: Floats) -> Floats:
    """Return the set-based, mixed and renormalised probabilities, one in each column."""
    blank, share = np.full(len(pip), np.nan), survives.mean()
    counted = models[survives].mean(axis=0) if share else blank
    is_possible = np.isfinite(log_posteriors[survives]).any()
    renormalised = softmax(log_posteriors[survives]) @ models[survives] if is_possible else blank
    return np.column_stack(
        [counted, share * np.nan_to_num(counted) + (1 - share) * pip, renormalised]
    )
