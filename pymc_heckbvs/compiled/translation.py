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
from pytensor.graph.traversal import graph_inputs

from pymc_heckbvs.compiled.kernel_op import KernelOp
from pymc_heckbvs.compiled.lanes import broadcast, if_negative
from pymc_heckbvs.compiled.special import log_gamma

_INFIX = {"Add": " + ", "Sub": " - ", "Mul": " * ", "TrueDiv": " / "}
_CALLS = {
    "Neg": "-{0}",
    "Sqr": "{0} * {0}",
    "Reciprocal": "1.0 / {0}",
    "Sqrt": "math.sqrt({0})",
    "Exp": "math.exp({0})",
    "Log": "math.log({0})",
    "Log1p": "math.log1p({0})",
    "Abs": "abs({0})",
    "Pow": "math.exp({1} * math.log({0}))",
    "Sinh": "0.5 * (math.exp({0}) - math.exp(-{0}))",
    "Cosh": "0.5 * (math.exp({0}) + math.exp(-{0}))",
    "Tanh": "1.0 - 2.0 / (math.exp(2.0 * {0}) + 1.0)",
    "ArcSinh": "if_negative({0}, -1.0, 1.0) * math.log(abs({0}) + math.sqrt(1.0 + {0} * {0}))",
    "Sigmoid": "1.0 / (1.0 + math.exp(-{0}))",
    "Softplus": "if_negative({0}, 0.0, {0}) + math.log1p(math.exp(-abs({0})))",
    "GammaLn": "log_gamma({0})[0]",
    "Psi": "log_gamma({0})[1]",
    "TriGamma": "log_gamma({0})[2]",
    # Lanes do not branch, so a truth value is 1.0 or 0.0.
    "Maximum": "if_negative({0} - {1}, {1}, {0})",
    "Minimum": "if_negative({0} - {1}, {0}, {1})",
    "Sign": "if_negative({0}, -1.0, if_negative(-{0}, 1.0, 0.0))",
    "LT": "if_negative({0} - {1}, 1.0, 0.0)",
    "GT": "if_negative({1} - {0}, 1.0, 0.0)",
    "LE": "if_negative({1} - {0}, 0.0, 1.0)",
    "GE": "if_negative({0} - {1}, 0.0, 1.0)",
    "EQ": "if_negative(-abs({0} - {1}), 0.0, 1.0)",
    "AND": "{0} * {1}",
    "Switch": "if_negative(-abs({0}), {1}, {2})",
    "Cast": "{0}",
    "Identity": "{0}",
    "Second": "{1}",
}


def translate(
    build: Callable[..., Any],
    variables: int,
    of_slope: bool = False,
    arguments: Sequence[str] = (),
    as_rows: bool = False,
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
    namespace |= {each.__name__: each for each in (math, if_negative, log_gamma)}
    exec(_source(graph, variables, as_rows), namespace | {"broadcast": broadcast}, namespace)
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


def _whole_number(variable: Any) -> int | None:
    """Return the value of a part of the graph that has no input, if it is whole."""
    if not all(isinstance(x, Constant) for x in graph_inputs([variable])):
        return None
    value = float(variable.eval(mode="FAST_COMPILE"))
    return int(value) if value.is_integer() else None


def _source(graph: FunctionGraph, variables: int, as_rows: bool) -> str:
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
        elif operation == "Pow" and (power := _whole_number(node.inputs[1])) is not None:
            product = " * ".join([operands[0]] * abs(power)) or "1.0"  # the base may be negative
            code = product if power >= 0 else f"1.0 / ({product})"
        elif operation in _CALLS:
            code = _CALLS[operation].format(*operands)
        else:
            raise NotImplementedError(f"The operation {operation} cannot be compiled for lanes.")
        names[node.out] = f"x{len(names)}"
        lines.append(f"{names[node.out]} = {code}")

    value, *derivatives = [name(output) for output in graph.outputs]
    gradient, lower = derivatives[:variables], iter(derivatives[variables:])
    hessian = [[next(lower) for _ in range(i + 1)] for i in range(variables)]
    if as_rows:
        rows = [
            [slope, *(f"-{hessian[max(i, j)][min(i, j)]}" for j in range(variables))]
            for i, slope in enumerate(gradient)
        ]
        derived = [row([row([f"broadcast({entry})" for entry in own]) for own in rows])]
    else:
        derived = [row(gradient), row(list(map(row, hessian)))]
    lines.append(f"return {row([value, *derived])}")
    return "\n    ".join(lines)
