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


def _entries_before(count: int) -> Callable[[Any, int], tuple[Any, ...]]:
    if count == 0:
        return inlined(lambda vector, end: ())
    rest = _entries_before(count - 1)
    return inlined(lambda vector, end: (broadcast(vector[end - count]), *rest(vector, end)))


# Of a tag, a vector and a position. It returns a tuple of lanes, one for each shape.
shapes_before = by_family(lambda family: _entries_before(len(family.shapes)))
count_shapes = trait(lambda family: len(family.shapes))
is_log_concave = trait(lambda family: family.is_log_concave)
