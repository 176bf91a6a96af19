"""Speed and memory, as ratios from one run.

    python -m validation.benchmark [baseline] [comparators] [command] [size]

With no argument it runs all four parts, which takes about eight minutes.
"""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

import pymc_heckbvs as hb
from validation import paper_algorithm

BYTES_PER_RSS = 1 if sys.platform == "darwin" else 1024


def seconds(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def default_search(data: pd.DataFrame, seed: int = 0, cores: int | None = None) -> None:
    y, s = data.columns[:2]
    result = hb.HeckmanBVS(f"{y} ~ .", f"{s} ~ .", data, **hb.PAPER).search(
        random_seed=seed, cores=cores, progressbar=False
    )
    if not result.converged:
        raise RuntimeError(result.warnings)


def papers_search(data: pd.DataFrame, sweeps: int) -> None:
    y = data.iloc[:, 0].to_numpy(float)
    s = data.iloc[:, 1].to_numpy(bool)
    x = data.iloc[:, 2:].to_numpy(float)
    paper_algorithm.Search(y, s, x, x).run(sweeps)


def baseline() -> None:
    print(
        "| Data | Baseline | Ours, median (slowest) of 9 seeds | Ratio | Ratio on one core "
        "|\n|---|---|---|---|---|"
    )
    jobs = [
        ("RAND", hb.datasets.rand(), 10_000),
        ("Scenario 1, p = q = 50", hb.simulate(p=50, random_seed=2025), 1000),
    ]
    for name, data, sweeps in jobs:
        default_search(data)  # loads the compiled code
        ours = [seconds(default_search, data, seed) for seed in range(1, 10)]
        one_core = statistics.median(
            seconds(default_search, data, seed, 1) for seed in range(1, 10)
        )
        theirs, usual = seconds(papers_search, data, sweeps), statistics.median(ours)
        print(
            f"| {name} | {theirs:.0f} s, {sweeps:,} sweeps | {usual:.2f} s ({max(ours):.2f}) "
            f"| {theirs / usual:.0f} | {theirs / one_core:.0f} |",
            flush=True,
        )


def comparators() -> None:
    rand = hb.datasets.rand()
    model = hb.HeckmanBVS(rand.attrs["outcome"], rand.attrs["selection"], rand)
    slab = partial(model.spike_and_slab, random_seed=1, progressbar=False)
    jobs = {
        "Spike-and-slab, 50,000 iterations on one core": partial(
            slab, sweeps=12_500, cores=1, tolerance=0.02
        ),
        "Spike-and-slab, to the default tolerance": slab,
        "Adaptive LASSO, 100 penalties": model.adaptive_lasso,
    }
    slab(sweeps=1000, tolerance=0.5), model.adaptive_lasso()  # load the compiled code
    print("| On RAND | Time |\n|---|---|")
    for name, job in jobs.items():
        print(f"| {name} | {seconds(job):.2f} s |", flush=True)


def command() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file, program = Path(folder, "data.csv"), Path(sys.executable).with_name("heckbvs")
        hb.simulate(random_seed=7).to_csv(file, index=False)

        def run(*words: object) -> None:
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            subprocess.run(list(map(str, words)), env=environment, capture_output=True, check=True)

        select = (program, "select", file, "--outcome", "y ~ .", "--selection", "s ~ .")
        times = {"First `heckbvs select`, compiling": seconds(run, *select)}
        for name, words in {
            "`heckbvs select`, n = 500, p = q = 10": select,
            "`heckbvs --help`": (program, "--help"),
            '`python -c "import pymc"`': (sys.executable, "-c", "import pymc"),
        }.items():
            times[name] = statistics.median(seconds(run, *words) for _ in range(7))
    print("| Command | Time | Over importing PyMC |\n|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {taken:.2f} s | {taken / list(times.values())[-1]:.2f} |", flush=True)


def peak_memory(of: int = resource.RUSAGE_SELF) -> float:
    """Return this process's peak, or its children's, in GB."""
    return resource.getrusage(of).ru_maxrss * BYTES_PER_RSS / 1e9


def in_fresh_process[Result](job: Callable[..., Result], *arguments: object) -> Result:
    """A process that this one started itself would count this one's memory in its peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(job, *arguments).result()


def _time_and_peak(n: int, p: int) -> tuple[float, float]:
    default_search(hb.simulate(random_seed=0))
    taken = seconds(default_search, hb.simulate(n=n, p=p, random_seed=11))
    return taken, peak_memory()


def size() -> None:
    print(
        "| Rows | p = q | Time | Per 1,000 rows | Peak memory of the process "
        "|\n|---|---|---|---|---|"
    )
    for n, p in [(1000, 20), (10_000, 20), (100_000, 20), (1_000_000, 20), (1000, 500)]:
        taken, peak = in_fresh_process(_time_and_peak, n, p)
        print(
            f"| {n:,} | {p} | {taken:.2f} s | {1e6 * taken / n:.0f} ms | {peak:.2f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    parts = {"baseline": baseline, "comparators": comparators, "command": command, "size": size}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
