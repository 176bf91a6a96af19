"""Threads or a cluster for the compiled code, and the progress bar that watches them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

import loky
import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from pymc_heckbvs.support.arrays import Cluster, Floats
from pymc_heckbvs.support.cluster import Watch, send


class Workers:
    """Runs tasks on several cores and returns their results in order.

    Even one core gets a thread of its own, since Ctrl-C can crash a call into compiled code.
    """

    def __init__(self, cores: int | None, progressbar: bool, cluster: Cluster = None) -> None:
        self.cluster = cluster
        self._cores = cores or loky.cpu_count()
        self._pool = ThreadPoolExecutor(self._cores)
        self.closed = False
        console = Console(stderr=True)
        self._progress = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not (progressbar and (console.is_terminal or console.is_jupyter)),
        )
        self._task = self._progress.add_task("Starting", total=None)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)
        if not self._progress.disable:
            self._progress.stop()

    def show(self, description: str, done: int = 0, total: int | None = None) -> None:
        self._progress.update(self._task, description=description, completed=done, total=total)

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], description: str | None = None
    ) -> list[Result]:
        items, results = list(items), list[Result]()
        try:
            for first in range(0, len(items), 4096):  # a queued task takes much memory
                for result in self._pool.map(task, items[first : first + 4096]):
                    results.append(result)
                    if description:
                        self.show(description, len(results), len(items))
        # What Ctrl-C becomes if it lands inside the pool's locks.
        except RuntimeError as error:
            cause: BaseException | None = error
            while cause := cause and cause.__context__:
                if isinstance(cause, KeyboardInterrupt):
                    raise cause from None
            raise
        return results

    def spread[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], description: str | None = None
    ) -> list[Result]:
        """Like `map`, but on the cluster if there is one. The task may then work on copies."""
        if self.cluster is None:
            return self.map(task, items, description)
        executor = self.cluster.get_executor(pure=False)
        try:
            futures = [send(executor, partial(task, item)) for item in items]
            return self.map(lambda future: Watch(self.cluster).result(future), futures, description)
        finally:
            executor.shutdown(wait=False)


def fill_in_parts(
    fill: Callable[[Floats, Floats], None], inputs: Floats, out: Floats, cores: int | None
) -> None:
    """Call `fill` on matching blocks of rows, on several cores."""
    parts = zip(np.array_split(inputs, 16), np.array_split(out, 16), strict=True)
    with Workers(cores, progressbar=False) as workers:
        workers.map(lambda part: fill(*part), parts)
