"""Keep compiled code on disk. It builds on Numba's private classes, as `jit` does."""

import contextlib
import functools
import hashlib
import pickle
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    IndexDataCacheFile,
    UserWideCacheLocator,
)

from pymc_heckbvs.support.host import spare_folder

# These parts have no compiled code, which an import contract checks, and lend it nothing.
_NEVER_COMPILED = {"api", "command", "models", "output", "storage", "studies"}


@functools.cache
def fingerprint() -> str:
    """Identify the source of all compiled code, and how it is compiled."""
    tools = metadata.version("pytensor"), numba.__version__, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr(tools).encode())
    parts = sorted(Path(__file__).parents[1].iterdir())
    for path in [
        x for p in parts if p.name not in _NEVER_COMPILED for x in sorted(p.rglob("*.py"))
    ]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def _announce_compilation() -> None:
    print(
        "pymc_heckbvs: compiling the likelihood and the search for this machine. "
        "This takes about a minute; later runs reuse the code.",
        file=sys.stderr,
        flush=True,
    )


class _SpareLocator(UserWideCacheLocator):
    def get_cache_path(self) -> str:
        return str(spare_folder() / "kernels")


class _FingerprintedFiles(CompileResultCacheImpl):
    _locator_classes = (*CompileResultCacheImpl._locator_classes, _SpareLocator)

    # Numba watches one source file; the code also depends on its callees and on the graphs.
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return str(super().get_filename_base(f"{fullname}-{fingerprint()}", abiflags))


class _FileForEachKey(IndexDataCacheFile):
    """Numba numbers its files in an index, which a kill or a race can point at the wrong code.

    Here a file is named after its signature and processor, and holds them too.
    """

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name_for(key), (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        try:
            stamp, own_key, data = self._load_data(self._name_for(key))
        except EOFError, OSError, pickle.UnpicklingError:  # absent, or as a power cut leaves it
            return None
        return data if (stamp, own_key) == (self._source_stamp, key) else None

    def _name_for(self, key: Any) -> str:
        signature, processor, _ = key
        digest = hashlib.sha256(repr((signature, processor)).encode()).digest()
        return str(self._data_name(int.from_bytes(digest[:6])))


class PackageCache(FunctionCache):
    _impl_class = _FingerprintedFiles

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _FileForEachKey(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        compiled = super().load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only means compiling again next time
            super().save_overload(sig, data)
