"""The decorators for compiled functions.

They use Numba options and classes that are not public, so pyproject.toml bounds its version.
"""

import contextlib
import gc
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from pymc_heckbvs.compiled.cache import PackageCache


class _ForLinkingOnly(JITCodeLibrary):
    """Numba optimises and assembles each function with all that it calls, again at every level.

    Only an entry point's copy is ever run, so that work is left to the entry point.
    """

    def _optimize_functions(self, module: Any) -> None:
        """Numba also sets up its passes for each mere declaration, which takes seconds in all."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # makes the copy that callers get
        for function in self.get_defined_functions():
            function.linkage = "available_externally"
        super()._finalize_specific()


class _InternalCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _ForLinkingOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _EntryCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Numba's objects live long, so frequent searches for garbage only cost time."""
        thresholds = gc.get_threshold()
        gc.set_threshold(max(thresholds[0], 200_000), *thresholds[1:])
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*thresholds)


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract"}}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": _InternalCompiler}


def _compile[F: Callable[..., Any]](function: F, **options: Any) -> F:
    dispatcher: Any = numba.njit(**options)(function)
    template = dispatcher.get_call_template
    # Numba would compile another copy for each constant that is passed as an argument.
    dispatcher.get_call_template = lambda args, keywords: template(
        tuple(map(numba.types.unliteral, args)), keywords
    )
    return cast(F, dispatcher)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that allocates nothing, so that threads share no reference counts."""
    return _compile(function, _nrt=False, **_INTERNAL)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a `kernel` that is merged into its callers."""
    return _compile(function, _nrt=False, forceinline=True, **_INTERNAL)


def allocating[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that creates arrays."""
    return _compile(function, _nrt=True, **_INTERNAL)


def pasted[F: Callable[..., Any]](function: F) -> F:
    """Like `allocating`, but pasted into its callers.

    Numba compiles a function together with all that it calls, so each level above the
    heavy loops would add a second or two to the first run.
    """
    return _compile(function, _nrt=True, inline="always", **_INTERNAL)


def either[F: Callable[..., Any]](function: F) -> F:
    """Leave a function as Python, and let compiled code call it as a `kernel`."""
    return cast(F, numba.extending.register_jitable(_nrt=False, **_INTERNAL)(function))


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher: Any = _compile(function, nogil=True, pipeline_class=_EntryCompiler, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher._cache = PackageCache(function)
    return cast(F, dispatcher)


def bound(function: Any, *arguments: Any) -> Callable[[], Any]:
    """Fix an `entry_point`'s arguments. Finding their types can take longer than a call."""
    return partial(function.compile(tuple(map(numba.typeof, arguments))), *arguments)


def implements(stub: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Register a function of argument types that returns the `inlined` code for `stub`."""
    options = {"_nrt": False, "forceinline": True, **_INTERNAL}
    return cast(Any, numba.extending.overload(stub, jit_options=options, strict=False))
