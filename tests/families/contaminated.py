"""A family from outside the package: a share of the rows have errors three times as large."""

import types

import numpy as np
import pytensor.tensor as pt
from scipy import special

from pymc_heckbvs.families import NORMAL, Family
from pymc_heckbvs.families.family import Shape
from pymc_heckbvs.families.normal import density as normal
from pymc_heckbvs.families.normal import means as normal_means

WIDE = 3.0


def share_of(exp_shape):
    return exp_shape / (exp_shape + 9)


def mixed(part, shape):
    """Add up the log densities that `part` gives for each scale of the errors."""
    share = share_of(pt.exp(shape))
    usual, wide = pt.log1p(-share) + part(1.0), pt.log(share) + part(WIDE)
    return wide + pt.softplus(usual - wide)


def selected(index, residual, z, shape, index_variance, covariance, residual_variance):
    def part(scale):
        spread = (v / scale**2 for v in (index_variance, covariance, residual_variance))
        return normal.selected(index / scale, residual / scale, z, *spread) - np.log(scale)

    return mixed(part, shape)


def unselected(index, shape, index_variance):
    return mixed(lambda s: normal.unselected(index / s, 0, 0, index_variance / s**2, 0, 0), shape)


def probability(index, share):
    usual, wide = (normal_means.probability(0, index / s, 0, 0) for s in (1.0, WIDE))
    return (1 - share) * usual + share * wide


def mills(index, share):
    usual, wide = (s * pt.exp(-0.5 * (index / s) ** 2) / np.sqrt(2 * np.pi) for s in (1.0, WIDE))
    return ((1 - share) * usual + share * wide) / probability(index, share)


def if_selected(mu, index, sigma, rho, share):
    return mu + rho * sigma * mills(index, share)


MEANS = types.SimpleNamespace(
    unconditional=lambda mu: mu,
    selected=if_selected,
    unselected=lambda mu, index, sigma, rho, share: if_selected(mu, -index, sigma, -rho, share),
    observed=lambda mu, index, sigma, rho, share: (
        probability(index, share) * if_selected(mu, index, sigma, rho, share)
    ),
    probability=probability,
    mills=mills,
)


class Contaminated(Family):
    name, description, errors_are = "contaminated", "contaminated errors", "contaminated normal"
    densities, means, index_is = __name__, f"{__name__}.MEANS", "mixture's"
    shape = Shape(
        "share",
        share_of,
        bounds=(0, 1),
        prior="logit(share) ~ N(-2.2, 1)",
        meaning="That share of the rows have errors three times as large.",
        limits=("0", "1"),
    )

    def draw_errors(self, index, rho, shape, selected, rng):
        toward = index if selected else -index
        wide = shape * special.ndtr(toward / WIDE)
        is_wide = rng.random(index.shape) * (wide + (1 - shape) * special.ndtr(toward)) < wide
        scale = np.where(is_wide, WIDE, 1.0)
        return scale * NORMAL.draw_errors(index / scale, rho, shape, selected, rng)
