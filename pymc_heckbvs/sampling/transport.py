"""A change of variables that makes the posterior nearly standard normal.

The last coordinate u gives z = atanh ρ by matching quantiles with an approximation to
z's posterior. That closes the valleys between the modes of ρ. The other coordinates ε
give the parameters mean(z) + root(z) ε, which undoes the funnel towards ρ = ±1.

The map is one to one and its Jacobian is counted, so a poor approximation costs speed
but does not change the posterior or its integral.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, entry_point, kernel
from pymc_heckbvs.posterior.density import Density, log_posterior
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.row_sum import Run, new_run
from pymc_heckbvs.support.arrays import Floats

_LAST_Z = 17.0  # further out, 1 - ρ² is lost to rounding
_LEAST_SLOPE = 1e-6


class Transport(NamedTuple):
    """Values at nodes of z. `log_density`, `mean` and `root` are linear in between."""

    z: Floats
    log_density: Floats  # normalised
    below: Floats  # the probability below each node
    above: Floats
    mean: Floats
    root: Floats  # lower triangular

    @classmethod
    def through(cls, z: Floats, log_density: Floats, mean: Floats, root: Floats) -> Transport:
        """Add tails to the nodes, and normalise their density."""
        z, ends = _padded(-_LAST_Z, z, _LAST_Z), np.arange(-1, len(z) + 1).clip(0, len(z) - 1)
        width = np.diff(z)
        slope = _padded(1.0, np.diff(log_density) / width[1:-1], -1.0)  # the default prior's tails
        slope[np.abs(slope) < _LEAST_SLOPE] = _LEAST_SLOPE
        log_density = np.append(0.0, np.cumsum(slope * width))
        log_density -= log_density.max()
        mass = np.diff(np.exp(log_density)) / slope
        total = mass.sum()
        below, above = np.append(0.0, mass.cumsum()), np.append(mass[::-1].cumsum()[::-1], 0.0)
        log_density -= math.log(total)
        return cls(z, log_density, below / total, above / total, mean[ends], root[ends])


class Target(NamedTuple):
    """One model's posterior on the transported scale."""

    problem: Problem
    density: Density
    transport: Transport


def _padded(first: float, middle: Floats, last: float) -> Floats:
    return np.concatenate([[first], middle, [last]])


@kernel
def _quantile(transport: Transport, u: float) -> tuple[int, float, float]:
    """Return the interval that holds u's quantile of z, and the log density and its slope there."""
    tail, k, last = 0.5 * math.erfc(abs(u) / math.sqrt(2.0)), 0, len(transport.z) - 2
    while k < last and (transport.below[k + 1] < tail if u < 0 else transport.above[k + 1] > tail):
        k += 1
    z, log_density = transport.z, transport.log_density
    slope = (log_density[k + 1] - log_density[k]) / (z[k + 1] - z[k])
    if u < 0:  # measuring from the nearer tail keeps small probabilities exact
        density = math.exp(log_density[k]) + slope * (tail - transport.below[k])
    else:
        density = math.exp(log_density[k + 1]) - slope * (tail - transport.above[k + 1])
    return k, math.log(density), slope


@allocating
def _transported(
    target: Target, run: Run, position: Floats, point: Floats, gradient: Floats
) -> float:
    """Set the `point` that `position` stands for. Return the log density of `position`."""
    (problem, density, transport), size, u = target, len(position) - 1, position[-1]
    k, z_log_density, z_slope = _quantile(transport, u)
    width = transport.z[k + 1] - transport.z[k]
    share = (z_log_density - transport.log_density[k]) / (z_slope * width)
    mean, root, drift = transport.mean[k:], transport.root[k:], np.empty(size)
    log_volume = volume_slope = 0.0
    for i in range(size):
        left, right = mean[0, i], mean[1, i]
        for j in range(i + 1):
            left += root[0, i, j] * position[j]
            right += root[1, i, j] * position[j]
        point[i], drift[i] = left + share * (right - left), (right - left) / width
        change = root[1, i, i] - root[0, i, i]
        log_volume += math.log(root[0, i, i] + share * change)
        volume_slope += change / (width * (root[0, i, i] + share * change))
    point[-1] = transport.z[k] + share * width

    pull = np.empty(size + 1)
    value = log_posterior(problem, density, point, run, pull)
    along_z = pull[-1] + volume_slope - z_slope
    for i in range(size):
        along_z += pull[i] * drift[i]
        gradient[i] = 0.0
        for j in range(i + 1):
            gradient[j] += pull[i] * (root[0, i, j] + share * (root[1, i, j] - root[0, i, j]))
    log_stretch = -0.5 * (u * u + math.log(2 * math.pi)) - z_log_density  # of dz/du
    gradient[-1] = along_z * math.exp(log_stretch) - u
    return value + log_volume + log_stretch


@entry_point
def evaluate(target: Target, positions: Floats, out: Floats) -> None:
    """Set each row of `out` to the position's log density, its gradient and its point."""
    size, run = positions.shape[1], new_run(target.problem)
    for i in range(len(positions)):
        gradient, point = out[i, 1 : 1 + size], out[i, 1 + size :]
        value = _transported(target, run, positions[i], point, gradient)
        out[i, 0] = value if math.isfinite(value) else -math.inf
