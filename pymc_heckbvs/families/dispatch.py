"""Choose code by family when it is compiled, so that a family costs nothing until it is used."""

import functools
from collections.abc import Callable
from typing import Any

from pymc_heckbvs.compiled.jit import implements, inlined
from pymc_heckbvs.compiled.lanes import broadcast
from pymc_heckbvs.families.family import Family, Tag


def by_family(choose: Callable[[Family], Callable[..., Any]]) -> Callable[..., Any]:
    """Return a compiled function of a tag, and then of the arguments of that family's choice."""

    def stub(tag: Tag, *arguments: Any) -> Any:
        raise TypeError("This function exists only in compiled code.")

    choose = functools.cache(choose)

    @implements(stub)
    def dispatch(*types: Any) -> Any:
        chosen = choose(types[0].instance_class.family)
        return lambda *arguments: chosen(*arguments[1:])

    return stub


def trait(read: Callable[[Family], object]) -> Callable[[Tag], Any]:
    """Return a compiled function of a tag whose value is a constant."""

    def constant_of(family: Family) -> Callable[[], object]:
        value = read(family)
        return inlined(lambda: value)

    return by_family(constant_of)


def _lanes(count: int, read: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """Return a compiled function of an array and a position that reads a tuple of `count` lanes."""
    if count == 0:
        return inlined(lambda array, i: ())
    rest = _lanes(count - 1, read)
    return inlined(lambda array, i: (*rest(array, i), read(array, i, count - 1)))


_shape = inlined(lambda vector, start, k: broadcast(vector[start + k]))
_predictor = inlined(lambda predictors, lane, k: predictors[k, lane])
shapes_from = by_family(lambda family: _lanes(len(family.shapes), _shape))
further_at = by_family(lambda family: _lanes(len(family.predictors) - 2, _predictor))
count_shapes = trait(lambda family: len(family.shapes))
count_predictors = trait(lambda family: len(family.predictors))
