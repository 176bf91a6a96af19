"""The trapezoid rule for a smooth density with one mode, known by its logarithm."""

import math
from collections.abc import Callable
from typing import Any

from pymc_heckbvs.compiled.jit import inlined

_TAIL = 11.0  # fall in log density at which a walk ends


def trapezoid_rule(log_density: Callable[..., float]) -> Callable[..., tuple[float, float]]:
    """Return a compiled function that gives the log integral over u, and the highest node."""

    def integrate(middle: float, step: float, *arguments: Any) -> tuple[float, float]:
        top, mass, mode = -math.inf, 0.0, middle
        for direction in (1.0, -1.0):
            u = middle + 0.5 * direction * step
            while True:
                value = log_density(u, *arguments)
                if not value > top - _TAIL:
                    break
                if value > top:
                    top, mass, mode = value, mass * math.exp(top - value), u
                mass, u = mass + math.exp(value - top), u + direction * step
        return top + math.log(mass * step), mode

    return inlined(integrate)
