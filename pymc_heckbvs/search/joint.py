"""Run chains that move other unknowns along with the model, until they are precise enough."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.search.chains import Advancing, Chains
from pymc_heckbvs.search.convergence import batch_means, split_rhat, variance_of_mean
from pymc_heckbvs.search.explore import Settings, diagnose
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.posterior import Findings, ModelPosterior, Status, Trace
from pymc_heckbvs.search.precision import Goal, Progress, run_until_precise
from pymc_heckbvs.search.prior_inclusion import prior_inclusion
from pymc_heckbvs.search.reweighting import Visits
from pymc_heckbvs.search.space import ModelSpace
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.seeds import whole_seed
from pymc_heckbvs.support.workers import Workers

_MOST_LISTED = 200


class Start(NamedTuple):
    chains: Sequence[Advancing]
    least_sweeps: int
    max_sweeps: int  # unless the user sets a budget
    is_rough: bool = False  # whether the scores fall short of the usual accuracy


def explore_jointly(
    space: ModelSpace,
    start: Callable[[Workers, np.random.Generator], Start],
    settings: Settings,
    method: str = "joint chain",
) -> ModelPosterior:
    if settings.method == "enumerate" or settings.sweeps:
        raise InputError(
            "Blanks are integrated out by a chain, so neither sweeps nor enumeration applies. "
            "Leave those options out, or pass missing='drop'."
        )
    seed, tolerance = whole_seed(settings.random_seed), settings.tolerance
    stop: Status | None = None

    def judge(draws: Draws, sweeps: int, is_settled: bool) -> Progress:
        error = float(_mcse(draws).max(initial=0))
        is_precise = is_settled and error <= tolerance
        return Progress(error, 0.0 if is_precise else max(error / tolerance, 1.0) ** 2)

    with settings.workers() as workers:
        begun = start(workers, np.random.default_rng(seed))
        chains = Chains(begun.chains, workers)
        goal = Goal(tolerance, begun.least_sweeps, settings.max_sweeps or begun.max_sweeps)
        try:
            run_until_precise(chains, goal, begun.least_sweeps, judge)
        except KeyboardInterrupt:
            if chains.sweeps < tuning.FEWEST_SWEEPS:
                raise
            stop = "interrupted"
    draws = chains.kept_draws()
    visits, mcse, rhat = Visits.of(draws), _mcse(draws), split_rhat(draws.conditionals)
    listed = np.argsort(-visits.shares, kind="stable")[:_MOST_LISTED]
    pip = np.where(space.forced, 1.0, draws.conditionals.mean(axis=(0, 1), dtype=float).clip(0, 1))
    trace = Trace(draws.models, draws.scores, np.ones(draws.scores.shape))
    findings = Findings(pip, mcse, rhat, visits.models[listed], visits.shares[listed], trace)
    diagnostics = diagnose(
        findings,
        tolerance,
        stop,
        method=method,
        chains=settings.chains,
        sweeps=chains.sweeps,
        models_scored=len(visits.models),
        rough_share=float(begun.is_rough),
        random_seed=seed,
    )
    unknown = np.full(len(listed), math.nan)  # a chain gives only ratios of marginal likelihoods
    return ModelPosterior(findings, unknown, prior_inclusion(space), visits.models[:0], diagnostics)


def _mcse(draws: Draws) -> Floats:
    return np.sqrt(variance_of_mean(batch_means(draws.conditionals)))
