"""Call a PyTensor graph, with its symbolic gradient and Hessian, from compiled code."""

import importlib
from collections.abc import Callable
from typing import Any

from pymc_heckbvs.compiled.jit import implements


def with_derivatives(
    graph: str, variables: int, of_slope: bool = False
) -> Callable[..., tuple[Any, Any, Any]]:
    """Return a compiled function that gives a graph's value, gradient and Hessian.

    `graph` is the dotted name of a function in this package that builds a PyTensor
    scalar. The derivatives are tuples, with respect to its first `variables`
    arguments. With `of_slope`, the graph's derivative in its first argument takes its
    place.

    The name is looked up only if Numba has to compile, so a run that
    finds the cache warm does not pay for importing PyTensor.
    """

    def stub(*arguments: Any) -> tuple[Any, Any, Any]:
        raise TypeError(f"The derivatives of {graph} exist only in compiled code.")

    @implements(stub)
    def translate_graph(*argument_types: Any) -> Any:
        from pymc_heckbvs.compiled.translation import translate

        module, _, name = graph.rpartition(".")
        build = getattr(importlib.import_module(f"pymc_heckbvs.{module}"), name)
        return translate(build, variables, of_slope)

    return stub
