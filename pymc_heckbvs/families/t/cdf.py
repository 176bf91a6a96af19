"""Student's t distribution as PyTensor operations, with two derivatives in t and ν."""

import math
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.tensor.elemwise import Elemwise

from pymc_heckbvs.compiled.kernel_op import KernelOp
from pymc_heckbvs.compiled.student import student_cdf, student_constants
from pymc_heckbvs.support.arrays import Graph


class _OfDegrees(KernelOp):
    """A function of (t, ν), differentiated `order` times in log ν."""

    nin, function = 2, 0

    def __init__(self, order: int = 0) -> None:
        self.order, self.part = order, (self.function, order)

    def by_t(self, t: Any, nu: Any, value: Any) -> Any:
        return t.zeros_like()

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        (t, nu), (cotangent,) = inputs, cotangents
        if self.order == 2:
            return [grad_not_implemented(self, k, x) for k, x in enumerate(inputs)]
        by_nu = type(self)(self.order + 1)(t, nu) / nu
        return [cotangent * self.by_t(t, nu, outputs[0]), cotangent * by_nu]


class StudentLogConstant(_OfDegrees):
    kernel = staticmethod(student_constants)


class StirlingRemainder(_OfDegrees):
    kernel, function = staticmethod(student_constants), 1


class StudentHazard(_OfDegrees):
    """The density over the distribution function."""

    kernel, function = staticmethod(student_cdf), 1

    def by_t(self, t: Any, nu: Any, value: Any) -> Any:
        if self.order:
            raise NotImplementedError("log T has no third derivative in t and nu together.")
        return -value * (value + (nu + 1) * t / (nu + t * t))


class StudentLogCdf(_OfDegrees):
    kernel = staticmethod(student_cdf)

    def by_t(self, t: Any, nu: Any, value: Any) -> Any:
        return StudentHazard(self.order)(t, nu)


student_log_cdf, student_hazard = Elemwise(StudentLogCdf()), Elemwise(StudentHazard())


def student_log_pdf(t: Graph, nu: Graph) -> Graph:
    constant = Elemwise(StudentLogConstant())(np.float64(0.0), nu)
    return constant - 0.5 * (nu + 1) * pt.log1p(t * t / nu)


def mixing_log_pdf(log_precision: Graph, nu: Graph) -> Graph:
    """A t variable is normal given a precision of χ²/ν. This is the density of its logarithm."""
    remainder = Elemwise(StirlingRemainder())(np.float64(0.0), nu)
    constant = 0.5 * pt.log(nu / (4 * math.pi)) - remainder
    return constant + 0.5 * nu * (1 + log_precision - pt.exp(log_precision))
