"""Run chains until the inclusion probabilities are as precise as asked."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.search.chains import Chains
from pymc_heckbvs.search.convergence import split_rhat
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.support import tuning


class Goal(NamedTuple):
    """The error to reach, and the budgets of sweeps for each chain and of models scored."""

    tolerance: float
    least_sweeps: int
    max_sweeps: int
    max_models: int = 0


class Progress(NamedTuple):
    """What the draws so far show."""

    error: float
    growth: float  # the factor by which the chains are too short; zero to stop


def run_until_precise(
    chains: Chains, goal: Goal, first: int, judge: Callable[[Draws, int, bool], Progress]
) -> None:
    """From the `first` sweeps on, `judge` gets the draws, the sweeps and whether they agree."""
    sweeps, error = first, None
    while True:
        chains.advance_to(min(sweeps, goal.max_sweeps), error)
        draws = chains.kept_draws()
        agree = split_rhat(draws.conditionals).max(initial=1) <= tuning.MAX_RHAT
        error, growth = judge(draws, chains.sweeps, bool(agree and sweeps >= goal.least_sweeps))
        if not growth or sweeps >= goal.max_sweeps:
            return
        sweeps = round(sweeps * np.clip(tuning.MARGIN * growth, tuning.MARGIN, 8))
