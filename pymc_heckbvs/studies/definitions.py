"""Describe a method well enough to notice that it has changed since a study began."""

import dis
import functools
import hashlib
import inspect
import re
import types
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

_SETTINGS = (str, int, float, tuple, dict, frozenset, np.ndarray, pd.DataFrame, functools.partial)


def definition(thing: Any, within: tuple[int, ...] = ()) -> str:
    """A function is described with its values, and the functions of its module that it names."""
    if id(thing) in within:
        return "..."
    of = functools.partial(definition, within=(*within, id(thing)))
    match thing:
        case functools.partial():
            return f"{of(thing.func)} {of(thing.args)} {of(sorted(thing.keywords.items()))}"
        case types.MethodType():
            return of((thing.__func__, thing.__self__))
        case types.FunctionType():
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            given = thing.__defaults__, thing.__kwdefaults__, cells, _globals_of(thing)
            return of((thing.__code__, *given))
        case types.CodeType():
            return of([(step.opname, step.argval) for step in dis.get_instructions(thing)])
        case Mapping():
            return of(list(thing.items()))
        case Set():
            return f"{{{', '.join(sorted(map(of, thing)))}}}"
        case list() | tuple():
            return f"[{', '.join(map(of, thing))}]"
        case np.ndarray() | pd.Series() | pd.DataFrame():  # whose own text leaves the middle out
            cells = np.asarray(thing).tolist()
            return hashlib.sha256(repr(cells).encode()).hexdigest()
    if callable(thing) and repr(thing) == object.__repr__(thing):
        return of((type(thing).__call__, getattr(thing, "__dict__", None)))
    return re.sub(r" at 0x\w+", "", repr(thing))


def _globals_of(function: types.FunctionType) -> dict[str, Any]:
    def is_own(value: object) -> bool:
        if inspect.isfunction(value):
            return value.__module__ == function.__module__
        return isinstance(value, _SETTINGS) or hasattr(type(value), "__dataclass_fields__")

    names = sorted(_names_in(function.__code__) & function.__globals__.keys())
    return {name: value for name in names if is_own(value := function.__globals__[name])}


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if inspect.iscode(constant))
    return {s.argval for s in dis.get_instructions(code) if s.opname == "LOAD_GLOBAL"}.union(*inner)
