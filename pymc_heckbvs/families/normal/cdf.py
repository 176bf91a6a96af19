"""log Φ as a PyTensor operation whose derivatives stay accurate in both tails."""

from typing import Any

from pytensor.tensor.elemwise import Elemwise
from scipy import special

from pymc_heckbvs.compiled.kernel_op import KernelOp
from pymc_heckbvs.compiled.special import log_cdf_and_mills, mills_ratio


class InverseMills(KernelOp):
    """M(t) = φ(t) / Φ(t), with M′ = −M (M + t)."""

    name = "inverse_mills"
    nin, kernel, part = 1, staticmethod(log_cdf_and_mills), (1,)

    def impl(self, t: Any) -> Any:
        return mills_ratio(t)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        (t,), (mills,), (cotangent,) = inputs, outputs, cotangents
        return [-cotangent * mills * (mills + t)]


class NormalLogCdf(KernelOp):
    """log Φ(t), whose derivative is the inverse Mills ratio."""

    name = "normal_log_cdf"
    nfunc_spec = ("scipy.special.log_ndtr", 1, 1)  # for the JAX back end
    nin, kernel, part = 1, staticmethod(log_cdf_and_mills), (0,)

    def impl(self, t: Any) -> Any:
        return special.log_ndtr(t)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [cotangents[0] * InverseMills()(inputs[0])]


normal_log_cdf, inverse_mills = Elemwise(NormalLogCdf()), Elemwise(InverseMills())
