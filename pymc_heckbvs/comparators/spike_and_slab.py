"""The spike-and-slab priors of Iqbal, Ogundimu and Rubio (2023), and the chains' starts."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pymc_heckbvs.comparators.slab_gibbs import iterate
from pymc_heckbvs.comparators.slab_jump import Ridge
from pymc_heckbvs.comparators.slab_state import Data, Regressors, State
from pymc_heckbvs.design import Design
from pymc_heckbvs.design.equation import Equation, term_of_column
from pymc_heckbvs.engines.engine import Engine
from pymc_heckbvs.estimates.one_model import OneModel
from pymc_heckbvs.estimates.searched import Search
from pymc_heckbvs.posterior.density import density_of
from pymc_heckbvs.posterior.places import RESIDUAL
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.priors import BetaBinomial
from pymc_heckbvs.sampling.guide import guide
from pymc_heckbvs.search import ModelSpace, Settings
from pymc_heckbvs.search.gibbs import Draws
from pymc_heckbvs.search.joint import Start, explore_jointly
from pymc_heckbvs.support.arrays import Indices, Mask
from pymc_heckbvs.support.errors import InputError, require_between
from pymc_heckbvs.support.workers import Workers

_WIDEST_SCALE = 20.0  # of the outcome's standard deviation, and of its reciprocal
_PILOT, _LEAST_SWEEPS = 200, 2000
_RIDGE = np.linspace(-5, 5, 401)


def spike_and_slab(engine: Engine, unit: float, settings: Settings) -> Search:
    engine.design.family.require("spike_and_slab()")
    alone = OneModel.full(engine).set_up("paper", "spike_and_slab")
    design, problem = alone.design, alone.problem
    require_between("outcome_unit", unit)
    if not 1 / _WIDEST_SCALE <= design.y_scale / unit <= _WIDEST_SCALE:
        raise InputError(
            "The spike-and-slab priors suit an outcome with a standard deviation near 1, and "
            f"{design.response} has {design.y_scale / unit:.3g}. Give "
            f"outcome_unit={design.y_scale:.3g}, or take its logarithm."
        )
    own = engine.space
    if own.max_size < len(own.free):
        raise InputError(
            "The spike-and-slab sampler moves one term at a time, so it would stick at max_terms. "
            "Leave that out."
        )
    sparse = BetaBinomial(1, max(len(own.free), 1))
    space = ModelSpace.of(design.terms, own.forced, sparse, None)
    data = _data(design, problem, space, unit)

    def start(workers: Workers, rng: np.random.Generator) -> Start:
        ridge = _ridge(problem, _likely_terms(data, rng), data.y_scale)
        chains = [SlabChain.on(data, ridge, stream) for stream in rng.spawn(settings.chains)]
        most = settings.sweeps or settings.sweep_budget(space)
        return Start(chains, settings.sweeps or _LEAST_SWEEPS, most)

    open_ended = dataclasses.replace(settings, sweeps=None)
    posterior = explore_jointly(space, start, open_ended, "spike-and-slab")
    return Search(engine, "", settings, posterior, own={"outcome_unit": float(unit)})


def _data(design: Design, problem: Problem, space: ModelSpace, unit: float) -> Data:
    n, order = design.n_rows, np.argsort(~design.selected, kind="stable")

    def regressors(
        equation: Equation, rows: Indices, first_term: int, slab_sd: float
    ) -> Regressors:
        values, term = equation.with_intercept()[:, rows], term_of_column(equation.terms)
        spike_sd = 1 / math.sqrt(max(len(equation.terms), 1) * n)
        return Regressors.of(values, design.n_selected, first_term + term, spike_sd, slab_sd)

    w = regressors(design.selection, order, len(design.outcome.terms), math.sqrt(3) / math.pi)
    x = regressors(design.outcome, np.arange(design.n_selected), 0, math.sqrt(math.log(n, 500)) / 2)
    return Data(space, w, x, (design.y - design.y_mean) / unit, n, problem, design.y_scale / unit)


def _ridge(problem: Problem, model: Mask, y_scale: float) -> Ridge:
    """Follow one probable model's posterior. A poor ridge costs speed but not accuracy."""
    density = density_of(problem, model)
    along, _ = guide(problem, model, model).transport(density)
    points = np.zeros((len(_RIDGE), len(problem.columns)))
    points[:, density.places.columns] = np.transpose(
        [np.interp(_RIDGE, along.z, x) for x in along.mean.T]
    )
    chances = softmax(0.7 * np.interp(_RIDGE, along.z, along.log_density)) + 1e-30
    alpha, theta, tau = np.hsplit(points, [problem.places.starts[RESIDUAL], problem.places.tau])
    return Ridge(_RIDGE, chances, alpha.copy(), theta * y_scale / tau, np.log(y_scale / tau[:, 0]))


def _likely_terms(data: Data, rng: np.random.Generator) -> Mask:
    """Modes of ρ have terms of their own, so pool short runs that start across its range."""
    alpha, beta = (np.zeros((2, len(equation.columns))) for equation in (data.w, data.x))
    chances, log_sigma, shares = np.full(2, 0.5), np.full(2, math.log(data.y.std())), []
    for z in (-1.5, 0.0, 1.5):
        flat = Ridge(np.array([z, z + 0.01]), chances, alpha, beta, log_sigma)
        shares.append(SlabChain.on(data, flat, rng).advance(_PILOT).models[50:].mean(axis=0))
    return np.max(shares, axis=0) > 0.3


class SlabChain(NamedTuple):
    data: Data
    ridge: Ridge
    state: State
    rng: np.random.Generator

    @classmethod
    def on(cls, data: Data, ridge: Ridge, rng: np.random.Generator) -> SlabChain:
        """Start anywhere on the ridge with every term. ρ would make up for missing ones."""
        model = np.ones(len(data.space.forced), dtype=bool)
        k = rng.choice(len(ridge.z), p=ridge.chances)
        sigma, z = math.exp(ridge.log_sigma[k]), ridge.z[k]
        errors = np.array([sigma * math.tanh(z), (sigma / math.cosh(z)) ** 2])
        state = State(model, ridge.alpha[k].copy(), ridge.beta[k].copy(), errors)
        # Half the time goes on random numbers, and this generator is NumPy's fastest.
        return cls(data, ridge, state, np.random.Generator(np.random.SFC64(rng.integers(2**63))))

    def advance(self, sweeps: int) -> Draws:
        draws = Draws.blank(self.state.model, sweeps)
        draws.scores[:] = np.nan  # no model's marginal likelihood is ever computed
        iterate(self.data, self.ridge, self.state, draws, self.rng)
        return draws
