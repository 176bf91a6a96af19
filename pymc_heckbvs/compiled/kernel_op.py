"""PyTensor operations that are computed by the package's compiled special functions."""

import functools
from typing import Any, ClassVar

import numpy as np
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.dispatch.scalar import register_scalar_funcify
from pytensor.scalar import ScalarOp
from pytensor.scalar.math import Erf

from pymc_heckbvs.compiled.cache import fingerprint


class KernelOp(ScalarOp):
    """Its value is the entry at the indices `part` of what `kernel` returns."""

    kernel: ClassVar[Any]
    part: tuple[int, ...] = ()

    resolve_dtypes = Erf.resolve_dtypes

    def impl(self, *inputs: Any) -> Any:
        return _compiled(self, True)(*map(float, inputs))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.part == self.part

    def __hash__(self) -> int:
        return hash((type(self), self.part))


@functools.cache
def _compiled(op: KernelOp, for_python: bool) -> Any:
    arguments = [f"x{k}" for k in range(op.nin)]
    call = f"kernel({', '.join(f'float64({x})' for x in arguments)})"
    entry = "".join(f"[{k}]" for k in op.part)
    namespace = {"kernel": op.kernel, "float64": np.float64}
    exec(f"def evaluate({', '.join(arguments)}): return {call}{entry}", namespace)
    return numba_njit(namespace["evaluate"], final_function=for_python)


@register_scalar_funcify(KernelOp)
def _for_numba(op: KernelOp, **unused: Any) -> tuple[Any, str]:
    """Give PyTensor's own back end the search's code, and a key for its cache."""
    return _compiled(op, False), f"{op.kernel.__name__}_{op.part}_{fingerprint()}"
