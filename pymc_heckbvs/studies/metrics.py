"""How well chosen models match the true one, with Monte Carlo standard errors."""

import math
from collections.abc import Sequence

import numpy as np

from pymc_heckbvs.studies.replicate import Verdict
from pymc_heckbvs.support.arrays import Floats

METRICS = ("true_model_rate", "sensitivity", "specificity", "mcc", "small_effect")


def counts_of(verdicts: Sequence[Verdict]) -> list[float]:
    """Return one equation's TP, FN, FP and TN, and whether it is right and has its least effect."""
    active, idle = [v for v in verdicts if v.truth], [v for v in verdicts if not v.truth]
    hits, false = sum(v.chosen for v in active), sum(v.chosen for v in idle)
    small = min(active, key=lambda v: abs(v.truth)).chosen if active else math.nan
    is_right = hits == len(active) and not false
    return [hits, len(active) - hits, false, len(idle) - false, is_right, small]


def _metrics(means: Floats) -> Floats:
    """The MCC is that of the pooled counts, as in Iqbal, Ogundimu and Rubio (2025)."""
    tp, fn, fp, tn, is_right, small = means.T
    with np.errstate(invalid="ignore", divide="ignore"):
        mcc = (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return np.stack([is_right, tp / (tp + fn), tn / (tn + fp), mcc, small], axis=-1)


def with_errors(counts: Floats) -> dict[str, float]:
    """Summarise one row of counts for each replicate. The errors are the jackknife's."""
    n, errors = len(counts), np.full(len(METRICS), np.nan)
    values = _metrics(counts.mean(axis=0)) if n else errors
    if n > 1:
        errors = _metrics((counts.sum(axis=0) - counts) / (n - 1)).std(axis=0) * math.sqrt(n - 1)
    return {
        name + suffix: float(number)
        for name, value, error in zip(METRICS, values, errors, strict=True)
        for suffix, number in (("", value), ("_mcse", error))
    }
