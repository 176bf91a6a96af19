"""Write a file so that a failure leaves what was there before."""

import contextlib
import os
import secrets
import stat
from functools import partial
from pathlib import Path

from pymc_heckbvs.support.errors import InputError

type PathLike = str | os.PathLike[str]


def require_writable(path: PathLike) -> None:
    """Refuse early what is sure to fail later."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")


def write_atomically(path: PathLike, content: bytes | memoryview) -> None:
    require_writable(path)
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".heckbvs-{secrets.token_hex(6)}")
    try:
        earlier = target.stat() if target.exists() else None
        # It holds the data, so it is never open to more people than the file that it replaces.
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if earlier else 0o666)) as file:
            if earlier:
                _give_access_as_to(earlier, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def _give_access_as_to(earlier: os.stat_result, draft: Path) -> None:
    mode = stat.S_IMODE(earlier.st_mode)
    if hasattr(os, "chown"):
        for owner in (-1, earlier.st_uid):  # only root may give a file away
            with contextlib.suppress(OSError):
                os.chown(draft, owner, earlier.st_gid)
    with contextlib.suppress(OSError):  # some drives have no modes
        draft.chmod(mode if draft.stat().st_gid == earlier.st_gid else mode & ~stat.S_IRWXG)
