"""Send tasks to a Dask cluster. Dask schedules them, and repeats those of a worker that dies."""

import pickle
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from pymc_heckbvs.arrays import Cluster
from pymc_heckbvs.errors import InputError


def require_cluster(cluster: Cluster) -> None:
    if cluster is not None and not hasattr(cluster, "get_executor"):
        raise InputError(f"cluster must be a dask.distributed.Client, not {cluster!r}.")


def send(executor: Executor, task: Callable[[], object]) -> Future[bytes]:
    """Tasks and results travel as bytes, so each side owns its arrays and a task can be redone."""
    import cloudpickle

    with warnings.catch_warnings():
        # Data scattered in advance, as Dask advises, would be lost with their worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return executor.submit(_run, cloudpickle.dumps(task))


def receive(future: Future[bytes]) -> Any:
    return pickle.loads(future.result())


def _run(task: bytes) -> bytes:
    return pickle.dumps(pickle.loads(task)())
