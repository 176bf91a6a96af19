"""Differentiate a scalar PyTensor graph and write it out as straight-line code.

PyTensor's own Numba back end loops over arrays of floats. Plain arithmetic can run
on lanes as well, and be merged into the loop that uses it.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import FunctionGraph, rewrite_graph
from pytensor.graph.basic import Constant

from pymc_heckbvs.compiled.kernel_op import KernelOp

_INFIX = {"Add": " + ", "Sub": " - ", "Mul": " * ", "TrueDiv": " / "}
_CALLS = {
    "Neg": "-{0}",
    "Sqr": "{0} * {0}",
    "Reciprocal": "1.0 / {0}",
    "Sqrt": "math.sqrt({0})",
    "Exp": "math.exp({0})",
    "Log": "math.log({0})",
    "Log1p": "math.log1p({0})",
    "Maximum": "max({0}, {1})",
    "Cast": "{0}",
    "Identity": "{0}",
    "Second": "{1}",
}


def translate(
    build: Callable[..., Any], variables: int, of_slope: bool, arguments: Sequence[str]
) -> Callable[..., Any]:
    """Return a Python function for the value, gradient and Hessian of `build`'s graph."""
    own = inspect.signature(build).parameters
    inputs = [pt.dscalar(name) for name in arguments or own]
    with pytensor.config.change_flags(floatX="float64"):
        value = build(**{x.name: x for x in inputs if x.name in own})
        outputs = _differentiate(
            pytensor.grad(value, inputs[0]) if of_slope else value, inputs[:variables]
        )
        graph = rewrite_graph(FunctionGraph(inputs, outputs), include=["merge"])
    operations = (node.op.scalar_op for node in graph.apply_nodes)
    namespace = {op.kernel.__name__: op.kernel for op in operations if isinstance(op, KernelOp)}
    exec(_source(graph, variables), namespace := namespace | {"math": math})
    return namespace["derivatives"]


def _differentiate(value: Any, variables: list[Any]) -> list[Any]:
    """Return the value, the gradient and the Hessian's lower triangle, in one list."""

    def gradient(of: Any, by: list[Any]) -> Any:
        return pytensor.grad(of, by, disconnected_inputs="ignore")

    first = gradient(value, variables)
    second = [
        entry for i, slope in enumerate(first) for entry in gradient(slope, variables[: i + 1])
    ]
    return [value, *first, *second]


def _source(graph: FunctionGraph, variables: int) -> str:
    names = {variable: f"x{i}" for i, variable in enumerate(graph.inputs)}
    lines = ["def derivatives(*arguments):", f"{', '.join(names.values())}, = arguments"]

    results: dict[str, str] = {}

    def name(variable: Any) -> str:
        return f"({float(variable.data)!r})" if isinstance(variable, Constant) else names[variable]

    def row(entries: list[Any]) -> str:
        return f"({', '.join(entries)},)"

    for node in graph.toposort():
        operation, operands = type(node.op.scalar_op).__name__, [name(x) for x in node.inputs]
        if isinstance(op := node.op.scalar_op, KernelOp):
            call = f"{op.kernel.__name__}({', '.join(operands)})"
            if call not in results:  # one call serves all the operations that share it
                results[call] = f"y{len(results)}"
                lines.append(f"{results[call]} = {call}")
            code = results[call] + "".join(f"[{k}]" for k in op.part)
        elif operation in _INFIX:
            code = _INFIX[operation].join(operands)
        else:
            code = _CALLS[operation].format(*operands)
        names[node.out] = f"x{len(names)}"
        lines.append(f"{names[node.out]} = {code}")

    value, *derivatives = [name(output) for output in graph.outputs]
    gradient, lower = derivatives[:variables], iter(derivatives[variables:])
    hessian = [row([next(lower) for _ in range(i + 1)]) for i in range(variables)]
    lines.append(f"return {value}, {row(gradient)}, {row(hessian)}")
    return "\n    ".join(lines)
