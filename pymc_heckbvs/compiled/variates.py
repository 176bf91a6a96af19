"""Random draws for compiled code."""

import math

import numpy as np

from pymc_heckbvs.compiled.jit import kernel
from pymc_heckbvs.support.arrays import Floats

_OVERSHOOT = 0.7


@kernel
def solve_root(root: Floats, size: int, vector: Floats) -> None:
    """Replace `vector` by L⁻¹ · vector."""
    for i in range(size):
        for j in range(i):
            vector[i] -= root[i, j] * vector[j]
        vector[i] /= root[i, i]


@kernel
def draw_normal(
    root: Floats, size: int, vector: Floats, scale: float, rng: np.random.Generator
) -> None:
    """Replace L⁻¹b by a draw from N(P⁻¹b, scale² P⁻¹), where the precision P is LLᵀ."""
    for i in range(size):
        vector[i] += scale * rng.standard_normal()
    for i in range(size - 1, -1, -1):
        vector[i] /= root[i, i]
        for j in range(i):
            vector[j] -= root[i, j] * vector[i]


@kernel
def draw_step(root: Floats, size: int, vector: Floats, rng: np.random.Generator) -> None:
    """Replace L⁻¹ times a normal log density's gradient by a step that keeps that density.

    It overshoots the mean (Adler 1981), so the noise of successive draws cancels.
    """
    for i in range(size):
        vector[i] *= 1.0 + _OVERSHOOT
    draw_normal(root, size, vector, math.sqrt(1.0 - _OVERSHOOT**2), rng)


@kernel
def positive_normal(mean: float, rng: np.random.Generator) -> float:
    """Draw from N(mean, 1) above zero; in the tail, by Robert's (1995) exponential proposal."""
    if mean > -0.3:
        draw = 0.0
        while draw <= 0.0:
            draw = mean + rng.standard_normal()
        return draw
    rate = 0.5 * (math.sqrt(mean * mean + 4.0) - mean)
    while True:
        draw = rng.standard_exponential() / rate
        if 2.0 * rng.standard_exponential() > (draw - mean - rate) ** 2:
            return draw
