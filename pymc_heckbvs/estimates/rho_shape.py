"""Say so when the posterior of ρ piles up at an end or has several modes."""

import numpy as np

from pymc_heckbvs.support.arrays import Floats

NEAR_ONE = 0.95
_GRID = np.linspace(-3.2, 3.2, 129)  # of asinh z, in which the posterior's features are even
_BANDWIDTH = 0.15
_VALLEY = 0.5  # the height between two modes, relative to the lower
_LEAST_MASS = 0.05


def describe_rho(z: Floats, weights: Floats) -> str:
    """Describe weighted values of z = atanh ρ; with no words if they have one ordinary mode."""
    weights, rho = weights / weights.sum(), np.tanh(z)
    part = np.digitize(np.arcsinh(z), _valleys(np.arcsinh(z), weights))
    masses = np.bincount(part, weights)
    modes = [
        f"{np.average(rho[part == k], weights=weights[part == k]):z.2f} (probability {mass:.2f})"
        for k, mass in enumerate(masses)
        if mass > _LEAST_MASS
    ]
    if len(modes) > 1:
        return (
            f"The posterior of rho has {len(modes)} modes, near {' and '.join(modes)}, so one "
            "estimate with a standard error would mislead."
        )
    for end in (1, -1):
        if (mass := weights[end * rho > NEAR_ONE].sum()) > 0.5:
            return (
                f"The posterior of rho piles up near {end}: it is beyond {end * NEAR_ONE} with "
                f"probability {mass:.2f}. That often reflects a skewed outcome rather than "
                "selection, and maximum-likelihood programs may stop at a lesser mode nearer 0."
            )
    return ""


def _valleys(points: Floats, weights: Floats) -> list[float]:
    density = np.exp(-0.5 * ((_GRID[:, None] - points) / _BANDWIDTH) ** 2) @ weights
    left, right = np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
    is_lowest = (density <= np.roll(density, 1)) & (density <= np.roll(density, -1))
    return list(_GRID[is_lowest & (density < _VALLEY * np.minimum(left, right))])
