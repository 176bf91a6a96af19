"""log Φ₂ as a PyTensor operation. Its derivatives are ratios, formed on the log scale."""

import math
from typing import Any

import numpy as np
from pytensor.scalar import exp, sqrt
from pytensor.tensor.elemwise import Elemwise

from pymc_heckbvs.compiled import bivariate
from pymc_heckbvs.compiled.kernel_op import KernelOp
from pymc_heckbvs.families.normal.cdf import NormalLogCdf

_AT_ZERO = np.float64(1 / math.sqrt(2 * math.pi))


class BivariateLogCdf(KernelOp):
    """log P(X ≤ h, Y ≤ k) for standard normals of correlation ρ."""

    nin, kernel = 3, staticmethod(bivariate.bivariate_log_cdf)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        (h, k, rho), (log_cdf,), (cotangent,) = inputs, outputs, cotangents
        scale, weight = 1 / sqrt((1 - rho) * (1 + rho)), cotangent * _AT_ZERO
        k_given_h, h_given_k = (k - rho * h) * scale, (h - rho * k) * scale
        at_h, at_k = -0.5 * h * h - log_cdf, -0.5 * k * k - log_cdf
        return [
            weight * exp(at_h + NormalLogCdf()(k_given_h)),
            weight * exp(at_k + NormalLogCdf()(h_given_k)),
            weight * exp(at_h - 0.5 * k_given_h * k_given_h) * scale * _AT_ZERO,
        ]


bivariate_log_cdf = Elemwise(BivariateLogCdf())
