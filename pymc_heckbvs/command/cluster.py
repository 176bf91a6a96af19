"""Connect to the Dask scheduler that the command is given."""

import contextlib
from collections.abc import Iterator

from pymc_heckbvs.support.arrays import Cluster
from pymc_heckbvs.support.errors import InputError


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[Cluster]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            "--scheduler needs the 'cluster' extra; install it with: pip install distributed"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
