"""What the simulation studies share: their command line, checkpoints and Markdown tables."""

import argparse
import contextlib
import itertools
import multiprocessing
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pymc_heckbvs as hb
from pymc_heckbvs.command.cluster import connected
from pymc_heckbvs.studies.findings import Study


class Runner:
    """Runs studies that resume from one folder. Replicates are shared between tables."""

    def __init__(self, options: argparse.Namespace, cluster: object) -> None:
        self.options, self.cluster = options, cluster

    def __call__(self, designs: Mapping, methods: Mapping, replicates: int, seed: int) -> Study:
        self.options.folder.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore", category=hb.SearchWarning):
            found = hb.study(
                designs,
                methods,
                self.options.replicates or replicates,
                checkpoint=self.options.folder / f"seed-{seed}.sqlite",
                cores=self.options.cores,
                cluster=self.cluster,
                random_seed=seed,
            )
        if not found.complete:
            raise SystemExit("Interrupted. The same command goes on from here.")
        return found


def main(description: str, parts: Mapping[str, Callable[[Runner], None]]) -> None:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--replicates", type=int, help="default: as in the manual")
    parser.add_argument("--folder", type=Path, default=Path(".studies"), help="for checkpoints")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    options = parser.parse_args()
    with connected(options.scheduler) as cluster, contextlib.suppress(BrokenPipeError):
        for part in options.parts:
            parts[part](Runner(options, cluster))


def in_parallel(task: Callable, jobs: Sequence[tuple]) -> list:
    """For studies whose findings are not those of `hb.study`."""
    first = task(*jobs[0])  # compiles
    with multiprocessing.get_context("spawn").Pool() as pool:
        return [first, *pool.starmap(task, jobs[1:], chunksize=1)]


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print(flush=True)


def print_costs(study: Study) -> None:
    runs = study.replicates
    by_method = runs.assign(failed=runs["error"] != "", warned=runs["warning"] != "").groupby(
        "method", sort=False
    )
    rows = [
        (name, len(own), own["failed"].sum(), own["warned"].sum(), f"{own['seconds'].mean():.2f}")
        for name, own in by_method
    ]
    print_table(("Method", "Runs", "Failed", "Warned", "Seconds each"), rows)
