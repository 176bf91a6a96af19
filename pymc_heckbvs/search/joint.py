"""Run chains that move other unknowns along with the model, until they are precise enough."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.search.chains import Advancing, Chains
from pymc_heckbvs.search.convergence import batch_means, split_rhat, variance_of_mean
from pymc_heckbvs.search.explore import Settings
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.posterior import Diagnostics, Findings, ModelPosterior, Status, Trace
from pymc_heckbvs.search.prior_inclusion import prior_inclusion
from pymc_heckbvs.search.reweighting import Visits
from pymc_heckbvs.search.sampler import FEWEST_SWEEPS, MAX_RHAT
from pymc_heckbvs.search.space import ModelSpace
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
    seed = whole_seed(settings.random_seed)
    with settings.workers() as workers:
        begun = start(workers, np.random.default_rng(seed))
        chains = Chains(begun.chains, workers)
        try:
            status = _run(
                chains, settings.tolerance, begun, settings.max_sweeps or begun.max_sweeps
            )
        except KeyboardInterrupt:
            if chains.sweeps < FEWEST_SWEEPS:
                raise
            status = "interrupted"
    draws = chains.kept_draws()
    visits, (mcse, rhat) = Visits.of(draws), _errors(draws)
    listed = np.argsort(-visits.shares, kind="stable")[:_MOST_LISTED]
    pip = np.where(space.forced, 1.0, draws.conditionals.mean(axis=(0, 1), dtype=float).clip(0, 1))
    trace = Trace(draws.models, draws.scores, np.ones(draws.scores.shape))
    diagnostics = Diagnostics(
        method=method,
        status=status,
        tolerance=settings.tolerance,
        largest_mcse=float(mcse.max(initial=0)),
        largest_rhat=float(rhat.max(initial=1)),
        chains=settings.chains,
        sweeps=chains.sweeps,
        weight_efficiency=1.0,
        models_scored=len(visits.models),
        models_singular=0,
        models_failed=0,
        rough_share=float(begun.is_rough),
        random_seed=seed,
    )
    return ModelPosterior(
        Findings(pip, mcse, rhat, visits.models[listed], visits.shares[listed], trace),
        np.full(len(listed), math.nan),  # a chain gives only ratios of marginal likelihoods
        prior_inclusion(space),
        visits.models[:0],
        diagnostics,
    )


def _run(chains: Chains, tolerance: float, begun: Start, max_sweeps: int) -> Status:
    sweeps, error = begun.least_sweeps, None
    while True:
        chains.advance_to(min(sweeps, max_sweeps), error)
        mcse, rhat = _errors(chains.kept_draws())
        error = float(mcse.max(initial=0))
        if error <= tolerance and rhat.max(initial=1) <= MAX_RHAT:
            return "converged"
        if sweeps >= max_sweeps:
            return "budget spent"
        sweeps = round(sweeps * np.clip(1.15 * (error / tolerance) ** 2, 1.25, 4))


def _errors(draws: Draws) -> tuple[Floats, Floats]:
    series = draws.conditionals
    return np.sqrt(variance_of_mean(batch_means(series))), split_rhat(series)
