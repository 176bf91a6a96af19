"""Differentiate a scalar PyTensor graph and write it out as straight-line code.

PyTensor's own Numba back end loops over arrays of floats. Plain arithmetic can run
on lanes as well, and be merged into the loop that uses it.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import FunctionGraph, rewrite_graph
from pytensor.graph.basic import Constant

from pymc_heckbvs.compiled.special import log_cdf_and_mills

_INFIX = {"Add": " + ", "Sub": " - ", "Mul": " * ", "TrueDiv": " / "}
_CALLS = {
    "Neg": "-{0}",
    "Sqr": "{0} * {0}",
    "Reciprocal": "1.0 / {0}",
    "Sqrt": "math.sqrt({0})",
    "Exp": "math.exp({0})",
    "Log": "math.log({0})",
    "Cast": "{0}",
    "Identity": "{0}",
    "Second": "{1}",
    # The compiler merges the two calls.
    "NormalLogCdf": "log_cdf_and_mills({0})[0]",
    "InverseMills": "log_cdf_and_mills({0})[1]",
}


def translate(build: Callable[..., Any], variables: int, of_slope: bool) -> Callable[..., Any]:
    """Return a Python function for the value, gradient and Hessian of `build`'s graph."""
    inputs = [pt.dscalar(name) for name in inspect.signature(build).parameters]
    with pytensor.config.change_flags(floatX="float64"):
        value = build(*inputs)
        outputs = _differentiate(
            pytensor.grad(value, inputs[0]) if of_slope else value, inputs[:variables]
        )
        graph = rewrite_graph(FunctionGraph(inputs, outputs), include=["merge"])
    namespace: dict[str, Any] = {"math": math, "log_cdf_and_mills": log_cdf_and_mills}
    exec(_source(graph, variables), namespace)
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

    def name(variable: Any) -> str:
        return f"({float(variable.data)!r})" if isinstance(variable, Constant) else names[variable]

    def row(entries: list[Any]) -> str:
        return f"({', '.join(entries)},)"

    for node in graph.toposort():
        operation, operands = type(node.op.scalar_op).__name__, [name(x) for x in node.inputs]
        code = (
            _INFIX[operation].join(operands)
            if operation in _INFIX
            else _CALLS[operation].format(*operands)
        )
        names[node.out] = f"x{len(names)}"
        lines.append(f"{names[node.out]} = {code}")

    value, *derivatives = [name(output) for output in graph.outputs]
    gradient, lower = derivatives[:variables], iter(derivatives[variables:])
    hessian = [row([next(lower) for _ in range(i + 1)]) for i in range(variables)]
    lines.append(f"return {value}, {row(gradient)}, {row(hessian)}")
    return "\n    ".join(lines)
