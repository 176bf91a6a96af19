"""Send tasks to a Dask cluster. Dask schedules them, and repeats those of a worker that dies."""

import pickle
import warnings
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

from pymc_heckbvs.support.arrays import Cluster
from pymc_heckbvs.support.errors import InputError

_SECONDS_BETWEEN_LOOKS = 0.5
_MOST_WIPEOUTS = 10  # Dask gives a task up after four, and a study may have a few such tasks


class Watch:
    """Waits for tasks. Dask alone would wait for ever once no worker is left, or none lasts."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._workers, self._wipeouts = cluster, set[str](), 0

    def first_finished(self, futures: Collection[Future[bytes]]) -> set[Future[bytes]]:
        while not (done := wait(futures, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done) and futures:
            self._require_workers()
        if any(future.exception() is None for future in done):
            self._wipeouts = 0
        return done

    def result(self, future: Future[bytes]) -> Any:
        from distributed import KilledWorker

        self.first_finished([future])
        if isinstance(future.exception(), KilledWorker):
            raise _dying()
        return receive(future)

    def _require_workers(self) -> None:
        import dask.config

        patience = dask.config.get("distributed.comm.timeouts.connect")
        try:
            self._cluster.wait_for_workers(1, timeout=patience)
        except TimeoutError:
            raise InputError(
                f"The cluster has had no worker for {patience}. See its logs."
            ) from None
        if workers := set(self._cluster.nthreads()):
            self._wipeouts += bool(self._workers) and workers.isdisjoint(self._workers)
            self._workers = workers
        if self._wipeouts > _MOST_WIPEOUTS:
            raise _dying()


def _dying() -> InputError:
    return InputError(
        "The cluster's workers keep dying before they finish a task. See their logs, and their "
        "memory limit."
    )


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
