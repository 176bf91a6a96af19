"""Call a PyTensor graph, with its symbolic gradient and Hessian, from compiled code."""

import functools
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from pymc_heckbvs.compiled.jit import implements, inlined


def with_derivatives(
    graph: str,
    variables: int,
    of_slope: bool = False,
    arguments: Sequence[str] = (),
    as_rows: bool = False,
) -> Callable[..., Any]:
    """Return a compiled function that gives a graph's value, gradient and Hessian.

    `graph` is the dotted name of a function that builds a PyTensor
    scalar. The compiled function has that one's arguments, or else these `arguments`, of
    which the graph takes those it names. The derivatives are tuples, with respect to the
    first `variables`. With `of_slope`, the graph's derivative in the first takes its place.
    With `as_rows`, the value comes with one row of lanes for each variable: its slope, and then its
    negated second derivatives.

    The name is looked up only if Numba has to compile, so a run that
    finds the cache warm does not pay for importing PyTensor.
    """

    def stub(*arguments: Any) -> Any:
        raise TypeError(f"The derivatives of {graph} exist only in compiled code.")

    @functools.cache
    def translated() -> Any:
        from pymc_heckbvs.compiled.translation import translate

        build = pkgutil.resolve_name(graph)
        return translate(build, variables, of_slope, arguments, as_rows)

    implements(stub)(lambda *argument_types: translated())
    return stub


def one_of(first: Callable[..., Any], *others: Callable[..., Any]) -> Callable[[int, Any], Any]:
    """Return a compiled function of (k, arguments) that calls the k-th of these."""
    if not others:
        return inlined(lambda k, arguments: first(*arguments))
    rest = one_of(*others)
    return inlined(lambda k, arguments: rest(k - 1, arguments) if k else first(*arguments))
