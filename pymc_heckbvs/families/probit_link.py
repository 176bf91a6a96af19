"""log Φ as a PyTensor operation whose derivatives stay accurate in both tails."""

import math
from typing import Any

from pytensor.scalar import UnaryScalarOp
from pytensor.scalar.math import Erf
from pytensor.tensor.elemwise import Elemwise
from scipy import special


class InverseMills(UnaryScalarOp):
    """M(t) = φ(t) / Φ(t), with M′ = −M (M + t)."""

    name = "inverse_mills"
    resolve_dtypes = Erf.resolve_dtypes

    def impl(self, t: Any) -> Any:
        return math.sqrt(2 / math.pi) / special.erfcx(-t / math.sqrt(2))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        (t,), (mills,), (cotangent,) = inputs, outputs, cotangents
        return [-cotangent * mills * (mills + t)]


class NormalLogCdf(UnaryScalarOp):
    """log Φ(t), whose derivative is the inverse Mills ratio."""

    name = "normal_log_cdf"
    resolve_dtypes = Erf.resolve_dtypes

    def impl(self, t: Any) -> Any:
        return special.log_ndtr(t)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [cotangents[0] * InverseMills()(inputs[0])]


normal_log_cdf = Elemwise(NormalLogCdf())
