"""Run nutpie on one model's transported posterior.

A non-local density is zero wherever a coefficient is, and NUTS does not cross such a wall.
So the chains follow a softened posterior, with a floor added to each term's factor, and are
resampled with the ratio of the two posteriors as weights. No weight exceeds one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import loky
import numpy as np
import nutpie
import xarray as xr
from arviz_stats.base import array_stats
from nutpie.compiled_pyfunc import from_pyfunc
from scipy.special import softmax

from pymc_heckbvs.compiled.jit import bound
from pymc_heckbvs.evidence.importance.weighted import systematic
from pymc_heckbvs.posterior.column_prior import MOM, vanishes
from pymc_heckbvs.posterior.density import density_of
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.along_z import Expansions
from pymc_heckbvs.sampling.guide import guide
from pymc_heckbvs.sampling.transport import Target, evaluate
from pymc_heckbvs.support.arrays import Floats, Indices, Mask
from pymc_heckbvs.support.errors import require_between, require_count
from pymc_heckbvs.support.workers import fill_in_parts

MAX_RHAT, LEAST_ESS_PER_CHAIN = 1.01, 100
LONGEST_CHAIN = 16_000
_SOFTENING = 0.18  # c, as a share of the coefficient's posterior variance
_FLAT_FLOOR = 0.4  # as a share of the factor's mean
_WORTH_THREADS = 60_000  # cells of data; with fewer, threads mostly wait for Python's lock
_STRAY = 6.5  # a standard normal is this far out once in 10¹⁰ draws
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}


@dataclass(frozen=True)
class Options:
    """The options of `Submodel.sample`, which documents them."""

    tune: int = 200
    chains: int = 4
    cores: int | None = None
    target_accept: float = 0.8
    progressbar: bool = False

    def __post_init__(self) -> None:
        require_count("tune", self.tune, least=50)
        require_count("chains", self.chains, least=2)
        require_between("target_accept", self.target_accept, high=1)
        if self.cores is not None:
            require_count("cores", self.cores)


class Draws(NamedTuple):
    """Equally weighted draws, by chain and draw."""

    positions: Floats  # on the transported scale
    points: Floats
    statistics: xr.Dataset

    def take(self, chosen: Indices) -> Draws:
        """Keep the draws at these places in each chain."""
        at = np.arange(len(chosen))[:, None], chosen
        statistics = {name: (x.dims, x.to_numpy()[at]) for name, x in self.statistics.items()}
        return Draws(
            self.positions[at], self.points[at], xr.Dataset(statistics, attrs=self.statistics.attrs)
        )

    @property
    def strayed(self) -> bool:
        """Whether the transport has squeezed a region that matters, which chains then miss."""
        return bool(np.abs(self.positions[..., -1]).max() > _STRAY)

    def shortfall(self) -> str:
        """Say how the chains fall short of convergence, if they do."""
        if self.strayed:
            return "the chains reach values of rho that the normal approximations had ruled out"
        rhat = array_stats.rhat(self.points, chain_axis=0, draw_axis=1).max()
        ess = array_stats.ess(self.points, chain_axis=0, draw_axis=1).min()
        if rhat < MAX_RHAT and ess >= LEAST_ESS_PER_CHAIN * len(self.points):
            return ""
        return f"the largest R-hat is {rhat:.3f} and the smallest effective sample size {ess:.0f}"


class Sampler:
    def __init__(self, problem: Problem, options: Options, model: Mask | None = None) -> None:
        """The model has all the problem's terms, by default."""
        model = np.ones(problem.prior.term.max() + 1, dtype=bool) if model is None else model
        density, expansions = density_of(problem, model), guide(problem, model, model)
        self.options, self.size = options, density.places.z + 1
        self.exact = Target(problem, density, expansions.transport(density)[0])
        softened = density.factors._replace(floors=self._floors(expansions))
        self.softened = self.exact._replace(density=density._replace(factors=softened))

    def _floors(self, expansions: Expansions) -> Floats:
        """The MOM prior's θ² gains c exp(−θ²/c). A steeper factor needs a flat floor."""
        _, density, transport = self.exact
        factor, terms, dispersion, _ = density.factors
        if factor.kind != MOM:
            heights = expansions.log_factor_means(density) + math.log(_FLAT_FLOOR)
            heights[[not vanishes(factor, b - a) for a, b in terms]] = -math.inf
            return np.column_stack([heights, np.zeros(len(heights))])
        variances = (transport.root[transport.log_density.argmax()] ** 2).sum(axis=1)
        c = _SOFTENING * np.array([variances[a:b].mean() for a, b in terms])
        return np.column_stack([np.log(c / dispersion[terms[:, 0]]), 1 / c])

    def log_density(self, positions: Floats) -> Floats:
        """Return the posterior's log density at each row, scaled by the marginal likelihood."""
        return self._evaluate(positions)[0]

    def run(self, length: int, rng: np.random.Generator) -> Draws:
        trace = self._nuts(length, int(rng.integers(2**63)))
        positions = trace.posterior["position"].to_numpy()
        statistics = trace.sample_stats.to_dataset()[list(_STATISTICS)].rename(_STATISTICS)
        log_density, points = self._evaluate(positions)
        draws = Draws(positions, points, statistics)
        if len(self.exact.density.factors.spans) == 0:
            return draws
        weights = softmax(log_density - trace.sample_stats["logp"].to_numpy(), axis=1)
        # Systematic resampling keeps the order, so repeats show up as autocorrelation.
        return draws.take(np.array([systematic(chain, length, rng) for chain in weights]))

    def run_until_converged(self, count: int, rng: np.random.Generator) -> tuple[Draws, str]:
        """Return `count` draws thinned from chains as long as need be, and any shortfall."""
        thinning = math.ceil(500 / count)
        while True:
            draws = self.run(count * thinning, rng)
            shortfall = draws.shortfall()
            if not shortfall or 4 * count * thinning > LONGEST_CHAIN:
                kept = np.tile(np.arange(count) * thinning, (self.options.chains, 1))
                return draws.take(kept), shortfall
            thinning *= 4

    def _evaluate(self, positions: Floats) -> tuple[Floats, Floats]:
        flat = np.array(positions.reshape(-1, self.size), order="C")
        out = np.empty((len(flat), 1 + 2 * self.size))
        fill_in_parts(partial(evaluate, self.exact), flat, out, self.options.cores)
        out = out.reshape(*positions.shape[:-1], -1)
        return out[..., 0], out[..., 1 + self.size :]

    def _gradient_function(self) -> Callable[[Floats], tuple[float, Floats]]:
        position, out = np.zeros((1, self.size)), np.zeros((1, 1 + 2 * self.size))
        gradient, fill = out[0, 1 : 1 + self.size], bound(evaluate, self.softened, position, out)

        def value_and_gradient(x: Floats) -> tuple[float, Floats]:
            position[0] = x
            fill()
            return out[0, 0], gradient

        return value_and_gradient

    def _start(self, seed: int) -> Floats:
        """Draw ρ from its approximate posterior, and the rest near their conditional mean."""
        scale = np.r_[np.full(self.size - 1, 0.3), 1.0]
        return scale * np.random.default_rng(seed).standard_normal(self.size)

    def _nuts(self, length: int, seed: int) -> xr.DataTree:
        self._gradient_function()  # compile here, where Ctrl-C can stop it
        model = from_pyfunc(
            self.size,
            self._gradient_function,
            lambda *seeds: lambda x: {"position": x.copy()},
            [np.dtype(float)],
            [(self.size,)],
            ["position"],
            make_initial_point_fn=self._start,
        )
        options = self.options
        worth_threads = self.exact.problem.y.size * self.size > _WORTH_THREADS
        running = nutpie.sample(
            model,
            draws=length,
            tune=options.tune,
            chains=options.chains,
            cores=(options.cores or loky.cpu_count()) if worth_threads else 1,
            seed=seed,
            target_accept=options.target_accept,
            maxdepth=7,
            save_warmup=False,
            progress_bar=options.progressbar,
            blocking=False,  # else Ctrl-C would return chains with holes
        )
        try:
            return running.wait()
        except BaseException:
            running.cancel()
            raise
