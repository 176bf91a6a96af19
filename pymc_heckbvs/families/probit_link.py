"""log Φ as a PyTensor operation whose derivatives stay accurate in both tails."""

import math
from typing import Any

from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.dispatch.scalar import register_scalar_funcify
from pytensor.scalar import UnaryScalarOp
from pytensor.scalar.math import Erf
from pytensor.tensor.elemwise import Elemwise
from scipy import special

from pymc_heckbvs.compiled.jit import fingerprint
from pymc_heckbvs.compiled.special import log_cdf_and_mills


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
    nfunc_spec = ("scipy.special.log_ndtr", 1, 1)  # for the JAX back end
    resolve_dtypes = Erf.resolve_dtypes

    def impl(self, t: Any) -> Any:
        return special.log_ndtr(t)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [cotangents[0] * InverseMills()(inputs[0])]


@register_scalar_funcify(NormalLogCdf)
@register_scalar_funcify(InverseMills)
def _for_numba(op: UnaryScalarOp, **unused: Any) -> tuple[Any, str]:
    """Give PyTensor's own back end the search's code, and a key for its cache."""
    part = int(isinstance(op, InverseMills))

    def evaluate(t: float) -> float:
        return log_cdf_and_mills(float(t))[part]

    return numba_njit(evaluate), f"{op.name}_{fingerprint()}"


normal_log_cdf, inverse_mills = Elemwise(NormalLogCdf()), Elemwise(InverseMills())
