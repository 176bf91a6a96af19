"""The errors' distributions. Each has a file of row densities and one of means, as graphs.

This file says what else sets them apart, and imports no PyTensor.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pymc_heckbvs.compiled.jit import implements, inlined
from pymc_heckbvs.support.errors import InputError

type Tag = tuple[int, ...]


@dataclass(frozen=True)
class Family:
    name: str
    description: str
    errors: tuple[str, ...]  # the parameters to report besides the coefficients
    is_mixture: bool = False  # of normals, which is neither log-concave nor averaged in closed form

    @property
    def is_binary(self) -> bool:
        return "sigma" not in self.errors

    @property
    def has_shape(self) -> bool:
        return "nu" in self.errors

    @property
    def tag(self) -> Tag:
        """Its length is part of its type, so each family is compiled only when it is used."""
        return (0,) * (1 + list(FAMILIES).index(self.name))

    def require_normal(self, feature: str) -> None:
        if self != NORMAL:
            raise InputError(f"{feature} needs family='normal', and this model's is {self.name!r}.")

    @staticmethod
    def of(tag: Tag) -> Family:
        return list(FAMILIES.values())[len(tag) - 1]


NORMAL = Family("normal", "normal errors", ("sigma", "rho", "lambda"))
T = Family("t", "Student-t errors", ("sigma", "rho", "lambda", "nu"), is_mixture=True)
PROBIT = Family("probit", "binary outcome", ("rho",))
FAMILIES = {family.name: family for family in (NORMAL, T, PROBIT)}


def degrees_of_freedom(exp_shape: Any) -> Any:
    """The shape is standard normal, so ν is between 2.4 and 72 with probability 0.95."""
    return 1 + 10 * exp_shape


def by_family(choose: Callable[[Family], Callable[..., Any]]) -> Callable[..., Any]:
    """Return a compiled function of a tag, and then of the arguments of that family's choice."""

    def stub(tag: Tag, *arguments: Any) -> Any:
        raise TypeError("This function exists only in compiled code.")

    choose = functools.cache(choose)

    @implements(stub)
    def dispatch(*types: Any) -> Any:
        chosen = choose(Family.of(types[0]))
        return lambda *arguments: chosen(*arguments[1:])

    return stub


def trait(read: Callable[[Family], object]) -> Callable[[Tag], Any]:
    """Return a compiled function of a tag whose value is a constant."""

    def constant_of(family: Family) -> Callable[[], object]:
        value = read(family)
        return inlined(lambda: value)

    return by_family(constant_of)


has_shape, is_mixture = trait(lambda f: f.has_shape), trait(lambda f: f.is_mixture)
is_normal = trait(lambda f: f == NORMAL)
