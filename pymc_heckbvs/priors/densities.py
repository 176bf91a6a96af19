"""The log densities of the priors that are not normal, as PyTensor graphs."""

import math

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Scalar


def moment_factor(mean_square: Scalar, dispersion: Scalar) -> Scalar:
    """The MOM prior over its normal part, for a term with this mean squared coefficient."""
    return pt.log(mean_square / dispersion)


def nuisance(tau: Scalar, z: Scalar, shape: Scalar, rate: Scalar, a: Scalar, b: Scalar) -> Scalar:
    """τ ~ Gamma and (tanh z + 1)/2 ~ Beta, without the Gamma and Beta functions."""
    scale = (shape - 1) * pt.log(tau) - rate * tau
    correlation = math.log(2) - a * pt.log(1 + pt.exp(-2 * z)) - b * pt.log(1 + pt.exp(2 * z))
    return scale + correlation
