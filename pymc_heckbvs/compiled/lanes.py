"""A Numba type that holds eight floats and does arithmetic on all of them at once.

Code written for one number then runs on eight rows of data, or on eight quadrature
nodes, as SIMD instructions. The functions here work in compiled code only.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_cast, models, register_model
from numba.np.arrayobj import populate_array

from pymc_heckbvs.compiled.jit import allocating, implements, inlined
from pymc_heckbvs.support.arrays import Floats

WIDTH = 8

type Lanes = Any
type LaneArray = Any

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _instruction(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    """Wrap `emit(builder, *vectors)` as a compiled function; numbers are broadcast."""
    arity = emit.__code__.co_argcount - 1

    def typed() -> Any:
        return result(*[_lanes] * arity), lambda context, builder, sig, args: emit(builder, *args)

    definitions = {
        1: lambda context, a: typed(),
        2: lambda context, a, b: typed(),
        3: lambda context, a, b, c: typed(),
    }
    return intrinsic(definitions[arity])


def _llvm(builder: Any, name: str, value: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [value])


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        for half in (4, 2, 1):
            rotation = ir.VectorType(ir.IntType(32), WIDTH)(
                [(i + half) % WIDTH for i in range(WIDTH)]
            )
            value = combine(builder, value, builder.shuffle_vector(value, value, rotation))
        return builder.extract_element(value, ir.IntType(32)(0))

    return _instruction(emit, types.float64)


def _add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Without AVX-512, lanes take two registers. Totals then use one, or they would not all fit."""
    parts = 1 if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features()) else 2
    size = WIDTH // parts

    def taken(x: Any, first: int, count: int = size) -> Any:
        places = ir.VectorType(ir.IntType(32), count)(list(range(first, first + count)))
        return builder.shuffle_vector(x, x.type(None), places)

    total = taken(total, 0)
    for first in range(0, WIDTH, size):
        product = builder.fmul(taken(a, first), taken(b, first), flags=["contract"])
        total = builder.fadd(total, product, flags=["contract"])
    return taken(total, 0, WIDTH)


def _bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _INTEGERS)


def _exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(_bits(builder, value), _INTEGERS(52))
    narrow = builder.trunc(
        builder.sub(biased, _INTEGERS(1023)), ir.VectorType(ir.IntType(32), WIDTH)
    )
    return builder.sitofp(narrow, _FLOATS)


def _power_of_two(builder: Any, power: Any) -> Any:
    # Adding 2**52 leaves a small whole number in the low bits.
    biased = builder.fadd(power, _FLOATS(2.0**52 + 1023))
    return builder.bitcast(builder.shl(_bits(builder, biased), _INTEGERS(52)), _FLOATS)


def _overload_unary(function: Any, instruction: Any) -> None:
    implements(function)(lambda a: (lambda a: instruction(a)) if a == _lanes else None)


def _overload_binary(function: Any, instruction: Any) -> None:
    implements(function)(
        lambda a, b: (lambda a, b: instruction(a, b)) if _lanes in (a, b) else None
    )


def _overload_arithmetic(name: str, opcode: str) -> None:
    instruction = _instruction(
        lambda builder, a, b: getattr(builder, opcode)(a, b, flags=["contract"])
    )
    _overload_binary(getattr(operator, name), instruction)
    _overload_binary(getattr(operator, f"i{name}"), instruction)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload_arithmetic(_name, _opcode)
_overload_unary(operator.neg, _instruction(lambda builder, a: builder.fneg(a)))
_overload_unary(math.sqrt, _instruction(lambda builder, a: _llvm(builder, "sqrt", a)))
_overload_unary(abs, _instruction(lambda builder, a: _llvm(builder, "fabs", a)))

broadcast = _instruction(lambda builder, a: a)
lane_sum = _reduction(lambda builder, a, b: builder.fadd(a, b))
lane_maximum = _reduction(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)
add_to_sum = _instruction(_add_product)  # (total, a, b), where only the lanes' sum matters
binary_exponent = _instruction(_exponent)
power_of_two = _instruction(_power_of_two)
nearest_whole = _instruction(lambda builder, a: _llvm(builder, "rint", a))
_choose = _instruction(
    lambda builder, test, a, b: builder.select(builder.fcmp_ordered("<", test, _FLOATS(0.0)), a, b)
)


def if_negative(test: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Choose without branching, for a float or in each lane."""
    return then if test < 0 else otherwise


@implements(if_negative)
def _if_negative(test: Any, then: Any, otherwise: Any) -> Any:
    return (
        (lambda test, then, otherwise: _choose(test, then, otherwise))
        if test == _lanes
        else if_negative
    )


@inlined
def is_negative_anywhere(x: Lanes) -> bool:
    return bool(lane_sum(if_negative(broadcast(x), 1.0, 0.0)) > 0.0)


def is_lanes(numba_type: Any) -> bool:
    return bool(numba_type == _lanes)


@intrinsic
def as_lanes(context: Any, array: Any) -> Any:
    """View a C-ordered float array whose last axis has length `WIDTH` as an array of lanes."""
    view_type = types.Array(_lanes, array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        view = context.make_array(view_type)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=context.get_constant(types.intp, 8 * WIDTH),
            meminfo=source.meminfo,
            parent=None,
        )
        if context.enable_nrt:
            context.nrt.incref(builder, view_type, view._getvalue())
        return view._getvalue()

    return view_type(array), emit


def aligned_zeros(rows: int, columns: int) -> Floats:
    """Return zeros of shape (rows, columns, WIDTH) in which no lanes straddle cache lines."""
    size = rows * columns * WIDTH
    memory = np.zeros(size + WIDTH)
    offset = (WIDTH - np.int64(memory.ctypes.data) // 8 % WIDTH) % WIDTH
    return memory[offset : offset + size].reshape((rows, columns, WIDTH))


_aligned_zeros = allocating(aligned_zeros)


@allocating
def zero_lanes(rows: int, columns: int) -> LaneArray:
    return as_lanes(_aligned_zeros(rows, columns))
