"""A family from outside the package: a share of the rows have errors about three times as large."""

import types

import numpy as np
import pytensor.tensor as pt
from scipy import special

from pymc_heckbvs.families import NORMAL, Family
from pymc_heckbvs.families.family import Shape
from pymc_heckbvs.families.normal import density as normal
from pymc_heckbvs.families.normal import means as normal_means


def width_of(exp_shape):
    return 2.5 + exp_shape / (exp_shape + 1)


def share_of(exp_shape):
    return exp_shape / (exp_shape + 9)


def mixed(part, standard_share, standard_width):
    """Add up the log densities that `part` gives for each scale of the errors."""
    share, width = share_of(pt.exp(standard_share)), width_of(pt.exp(standard_width))
    usual, wide = pt.log1p(-share) + part(np.float64(1)), pt.log(share) + part(width)
    return wide + pt.softplus(usual - wide)


def selected(
    index,
    residual,
    z,
    standard_share,
    standard_width,
    index_variance,
    covariance,
    residual_variance,
):
    def part(scale):
        spread = (v / scale**2 for v in (index_variance, covariance, residual_variance))
        return normal.selected(index / scale, residual / scale, z, *spread) - pt.log(scale)

    return mixed(part, standard_share, standard_width)


def unselected(index, standard_share, standard_width, index_variance):
    def part(scale):
        return normal.unselected(index / scale, index_variance / scale**2)

    return mixed(part, standard_share, standard_width)


def probability(index, share, width):
    usual, wide = (normal_means.probability(0, index / s, 0, 0) for s in (1.0, width))
    return (1 - share) * usual + share * wide


def mills(index, share, width):
    usual, wide = (s * pt.exp(-0.5 * (index / s) ** 2) / np.sqrt(2 * np.pi) for s in (1.0, width))
    return ((1 - share) * usual + share * wide) / probability(index, share, width)


def if_selected(mu, index, sigma, rho, share, width):
    return mu + rho * sigma * mills(index, share, width)


MEANS = types.SimpleNamespace(
    unconditional=lambda mu: mu,
    selected=if_selected,
    unselected=lambda mu, index, sigma, rho, share, width: if_selected(
        mu, -index, sigma, -rho, share, width
    ),
    observed=lambda mu, index, sigma, rho, share, width: (
        probability(index, share, width) * if_selected(mu, index, sigma, rho, share, width)
    ),
    probability=probability,
    mills=mills,
)


class Contaminated(Family):
    name, description, errors_are = "contaminated", "contaminated errors", "contaminated normal"
    densities, means, index_is = __name__, f"{__name__}.MEANS", "mixture's"
    shapes = (
        Shape(
            "share", share_of, (0, 1), "logit(share) ~ N(-2.2, 1)", "Some rows are odd.", ("0", "1")
        ),
        Shape(
            "width",
            width_of,
            (2.5, 3.5),
            "logit(width - 2.5) ~ N(0, 1)",
            "Their errors are about three times as large.",
            ("2.5", "3.5"),
        ),
    )

    def draw_errors(self, index, rho, shapes, selected, rng):
        toward, (share, width) = index if selected else -index, shapes.T
        wide = share * special.ndtr(toward / width)
        is_wide = rng.random(index.shape) * (wide + (1 - share) * special.ndtr(toward)) < wide
        scale = np.where(is_wide, width, 1.0)
        return scale * NORMAL.draw_errors(index / scale, rho, shapes, selected, rng)
