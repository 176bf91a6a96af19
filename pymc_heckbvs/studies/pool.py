"""Run tasks in processes or on a cluster, and yield each as it finishes."""

import collections
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from functools import partial

from loky import ProcessPoolExecutor

from pymc_heckbvs.support.arrays import Cluster
from pymc_heckbvs.support.cluster import Watch, receive, send

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_IDLE_SECONDS = 20  # after which a process ends, as it should once its parent has been killed
_QUEUED = 4  # tasks for each worker


def as_finished[Item, Result](
    task_for: Callable[[Item], Callable[[], Result]],
    items: Iterable[Item],
    cores: int,
    cluster: Cluster,
) -> Generator[tuple[Item, Result | None]]:
    """The result is None for a task that kills whichever process runs it."""
    waiting = collections.deque(items)
    if cluster is not None:
        yield from _on_cluster(task_for, waiting, cluster)
    elif cores == 1 or len(waiting) < 2:
        yield from ((item, task_for(item)()) for item in waiting)
    else:
        yield from _in_processes(task_for, waiting, cores)


def _on_cluster[Item, Result](
    task_for: Callable[[Item], Callable[[], Result]],
    waiting: collections.deque[Item],
    cluster: Cluster,
) -> Iterator[tuple[Item, Result | None]]:
    from distributed import KilledWorker

    def room() -> int:  # asked each time, because a cluster can grow
        return _QUEUED * max(sum(cluster.nthreads().values()), 4)

    executor = cluster.get_executor(pure=False)
    try:
        for item, future in _feed(executor, task_for, waiting, room, Watch(cluster).first_finished):
            yield item, None if isinstance(future.exception(), KilledWorker) else receive(future)
    finally:
        executor.shutdown(wait=False)


def _in_processes[Item, Result](
    task_for: Callable[[Item], Callable[[], Result]], waiting: collections.deque[Item], cores: int
) -> Iterator[tuple[Item, Result | None]]:
    """A dead process takes all running tasks with it. They are then tried one at a time."""
    suspects = collections.deque[Item]()
    while waiting or suspects:
        queue, count = (suspects, 1) if suspects else (waiting, cores)
        pool = ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, env=_ONE_THREAD)
        room = partial(int, 1 if count == 1 else _QUEUED * count)
        try:
            for item, future in _feed(pool, task_for, queue, room):
                if not isinstance(future.exception(), BrokenExecutor):
                    yield item, receive(future)
                elif count == 1:
                    yield item, None
                else:
                    suspects.append(item)
        finally:
            pool.shutdown(kill_workers=True)


def _first_finished(futures: Collection[Future[bytes]]) -> set[Future[bytes]]:
    return wait(futures, return_when=FIRST_COMPLETED).done


def _feed[Item](
    executor: Executor,
    task_for: Callable[[Item], Callable[[], object]],
    waiting: collections.deque[Item],
    room: Callable[[], int],
    first_finished: Callable[[Collection[Future[bytes]]], set[Future[bytes]]] = _first_finished,
) -> Iterator[tuple[Item, Future[bytes]]]:
    """Yield finished futures until the queue is empty or the executor is broken."""
    running: dict[Future[bytes], Item] = {}
    is_broken = False
    while running or (waiting and not is_broken):
        try:
            for _ in range(0 if is_broken else min(len(waiting), room() - len(running))):
                running[send(executor, task_for(waiting[0]))] = waiting[0]
                waiting.popleft()
        except BrokenExecutor:
            is_broken = True
        for future in first_finished(running):
            yield running.pop(future), future
