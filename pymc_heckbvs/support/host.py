"""Live in someone else's process and on someone else's machine without disturbing either."""

import contextlib
import functools
import os
import random
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Undo what imports do on the side: SciPy adds warnings filters, and rich draws a number."""
    filters, state = list(warnings.filters), random.getstate()
    try:
        yield
    finally:
        warnings.filters[:] = filters  # type: ignore[index]
        random.setstate(state)


@functools.cache
def spare_folder() -> Path:
    """Return a place for compiled code when the usual ones are read-only."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir(), f"pymc_heckbvs-{os.getuid()}")
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            # What is cached gets run, so nobody else may be able to put it there.
            if (status := folder.lstat()).st_uid == os.getuid() and status.st_mode & 0o077 == 0:
                return folder
    return Path(tempfile.mkdtemp(prefix="pymc_heckbvs-"))


def give_pytensor_a_folder() -> None:
    """PyTensor cannot be imported unless it can write in the home folder or is told where else."""
    flags, home = os.environ.get("PYTENSOR_FLAGS", ""), os.path.expanduser("~")  # noqa: PTH111
    usual = Path(home, ".pytensor")
    is_writable = os.access(usual if os.access(usual, os.F_OK) else home, os.W_OK)
    if os.name == "posix" and not is_writable and "base_compiledir" not in flags:
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={spare_folder()},{flags}".rstrip(",")
