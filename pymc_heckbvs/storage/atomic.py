"""Write a file so that a failure leaves what was there before."""

import os
import secrets
from pathlib import Path

from pymc_heckbvs.errors import InputError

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
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)
