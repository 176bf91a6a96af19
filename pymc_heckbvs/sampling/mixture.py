"""Fast draws from a mixture of models' posteriors, by importance resampling.

Each model's proposal is a standard normal on the transported scale. Most models borrow
the most probable one's expansions, and cost no pass over the data but their draws' exact
weights. If the weights are poor, the model gets its own expansions; failing that, NUTS.
"""

import math
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.evidence.importance.weighted import WeightedDraws, systematic
from pymc_heckbvs.posterior.density import density_of
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.sampling.along_z import Expansions
from pymc_heckbvs.sampling.guide import guide
from pymc_heckbvs.sampling.transport import Target, evaluate
from pymc_heckbvs.support.arrays import Floats, Mask
from pymc_heckbvs.support.errors import SamplingWarning, ScoringError
from pymc_heckbvs.support.workers import Workers

_SPARE = 8  # candidates beyond the draws wanted, so that even one draw's weights can be judged
_LEAST_EFFICIENCY_BORROWED, _LEAST_EFFICIENCY_OWN = 0.12, 0.01
_LARGEST_MASS_ERROR = 1.0
_BATCH = 1000


class Mixture(NamedTuple):
    """Draws in random order. A point has all the problem's columns, zero where left out."""

    models: Mask
    points: Floats
    log_density_at_zero: float  # of z


class _Part(NamedTuple):
    points: Floats
    log_density_at_zero: float
    shortfall: str = ""


def draw_mixture(
    problem: Problem,
    weighted: tuple[Mask, Floats],
    count: int,
    rng: np.random.Generator,
    cores: int | None,
    borrowed: Expansions | None = None,
) -> Mixture:
    """Expansions that are `borrowed` must span all the models' columns."""
    models, probabilities = weighted
    counts = np.bincount(systematic(probabilities, count, rng), minlength=len(models))
    models, counts = models[counts > 0], counts[counts > 0]
    anchor = int(counts.argmax())
    shared = borrowed or guide(problem, models[anchor], models.any(axis=0))
    # A model with many draws is split, so that the cores share it.
    jobs = [
        (m, min(_BATCH, n - done))
        for m, n in enumerate(map(int, counts))
        for done in range(0, n, _BATCH)
    ]

    def draw(job: tuple[tuple[int, int], np.random.Generator]) -> _Part:
        (m, wanted), stream = job
        return _draw_model(problem, models[m], shared, m == anchor and not borrowed, wanted, stream)

    if not borrowed:
        _compile(problem, models[anchor], shared)
    with Workers(cores, progressbar=False) as workers:
        parts = workers.map(draw, zip(jobs, rng.spawn(len(jobs)), strict=True))
    for shortfall in {part.shortfall for part in parts} - {""}:
        warnings.warn(f"NUTS has not converged: {shortfall}.", SamplingWarning, stacklevel=2)
    at_zero = [part.log_density_at_zero + math.log(len(part.points) / count) for part in parts]
    order = rng.permutation(count)
    return Mixture(
        np.repeat(models, counts, axis=0)[order],
        np.vstack([part.points for part in parts])[order],
        float(np.logaddexp.reduce(at_zero)),
    )


def _compile(problem: Problem, model: Mask, expansions: Expansions) -> None:
    """Compile in this thread, where Ctrl-C can stop it."""
    density = density_of(problem, model)
    _propose(
        Target(problem, density, expansions.transport(density)[0]), np.random.default_rng(0), 2
    )


def _draw_model(
    problem: Problem,
    model: Mask,
    shared: Expansions,
    is_anchor: bool,
    count: int,
    rng: np.random.Generator,
) -> _Part:
    density, found, shortfall = density_of(problem, model), None, ""
    if not is_anchor:
        try:
            transport, log_marginal = shared.transport(density)
            found = _resample(Target(problem, density, transport), log_marginal, count, rng)
        except ScoringError:
            pass
    if found is None:
        transport, _ = (shared if is_anchor else guide(problem, model, model)).transport(density)
        found = _resample(Target(problem, density, transport), None, count, rng)
    if found is None:
        from pymc_heckbvs.sampling.nuts import Options, Sampler

        sampler = Sampler(problem, Options(cores=1), model)
        draws, shortfall = sampler.run_until_converged(math.ceil(count / 4), rng)
        found = draws.points.reshape(-1, sampler.size)[:count]
    points = np.zeros((count, problem.places.z + 1))
    points[:, [*density.places.columns, problem.places.z]] = found
    return _Part(points, float(np.interp(0.0, transport.z, transport.log_density)), shortfall)


def _resample(
    target: Target, expected: float | None, count: int, rng: np.random.Generator
) -> Floats | None:
    """Return None if the weights are poor, or their mean is far from an `expected` log marginal."""
    least = _LEAST_EFFICIENCY_OWN if expected is None else _LEAST_EFFICIENCY_BORROWED
    drawn = WeightedDraws(partial(_propose, target, rng), count + _SPARE)
    needed = 0.75 * (count + _SPARE)
    while expected is None or abs(drawn.log_mean - expected) < _LARGEST_MASS_ERROR:
        if drawn.effective >= needed:
            return drawn.resample(count, rng)
        if drawn.effective < least * drawn.count:
            break
        drawn.extend(math.ceil(drawn.count * min(1.1 * needed / drawn.effective - 1, 3)))
    return None


def _propose(target: Target, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    size = target.density.places.z + 1
    positions, out = rng.standard_normal((count, size)), np.empty((count, 1 + 2 * size))
    evaluate(target, positions, out)
    squares = np.einsum("ij,ij->i", positions, positions)
    return out[:, 1 + size :], out[:, 0] + (squares + size * math.log(2 * math.pi)) / 2
