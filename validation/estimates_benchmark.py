"""The cost of estimates beside the search's, on RAND, and of predicting a million rows.

    python -m validation.estimates_benchmark

It takes about two minutes.
"""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pymc_heckbvs as hb
from validation.benchmark import peak_memory, seconds


def search(seed: int) -> hb.SearchResult:
    rand = hb.datasets.rand()
    model = hb.HeckmanBVS(rand.attrs["outcome"], rand.attrs["selection"], rand)
    return model.search(random_seed=seed, progressbar=False)


def one_analysis(seed: int, folder: Path) -> dict[str, float]:
    rand, found = hb.datasets.rand(), []
    formulas = rand.attrs["outcome"], rand.attrs["selection"]

    def run_search() -> None:
        found.append(hb.HeckmanBVS(*formulas, rand).search(random_seed=seed, progressbar=False))

    def command(*words: object) -> None:
        program = Path(sys.executable).with_name("heckbvs")
        subprocess.run([program, *map(str, words)], capture_output=True, check=True)

    times, (result,), saved = {"The search": seconds(run_search)}, found, folder / "result.nc"
    jobs = {
        "`coefficients()`, which makes the draws": result.coefficients,
        '`predict(kind="selected")`': lambda: result.predict(kind="selected"),
        "`marginal_effects()`": result.marginal_effects,
        "`coefficients(conditional=True)`": lambda: result.coefficients(conditional=True),
        "`median_model.mle()`": result.median_model.mle,
        "`save()` and `load()`": lambda: (result.save(saved), hb.load(saved)),
        "`report()`": lambda: result.report(folder / "report.html"),
        "`heckbvs predict`, a whole process": lambda: command("predict", saved),
        "`heckbvs report`, a whole process": lambda: command("report", saved, folder / "page.html"),
    }
    return times | {name: seconds(job) for name, job in jobs.items()}


def million_rows() -> tuple[float, float]:
    result, new = search(1), hb.datasets.rand().sample(10**6, replace=True, random_state=0)
    return seconds(result.predict, new, "selected"), peak_memory()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        runs = [one_analysis(seed, Path(name)) for seed in range(6)][1:]  # the first loads the code
    usual = {job: statistics.median(run[job] for run in runs) for job in runs[0]}
    print("| Job | Time | Over the search |\n|---|---|---|")
    for job, taken in usual.items():
        print(f"| {job} | {taken:.2f} s | {taken / usual['The search']:.2f} |")
    with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
        taken, peak = fresh_process.apply(million_rows)
    print(f"\nPredicting 1,000,000 rows: {taken:.0f} s; the process peaks at {peak:.2f} GB.")
