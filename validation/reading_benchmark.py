"""Time and peak memory for the command to read a CSV file of a million rows.

    python -P validation/reading_benchmark.py

Each read has a process of its own, which imports whichever package is on its path; set PYTHONPATH
to measure another checkout. The memory is what the read adds to the peak, and it needs Linux.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, REPEATS = 1_000_000, 3
ALL, FEW = ["y ~ .", "s ~ ."], ["y ~ x0 + region", "s ~ x1 + x2"]
# The decimals kept, how the file is saved, the formulas, and the command's options.
CASES = {
    "4 decimals, every column": (4, {}, ALL, []),
    "4 decimals, 6 columns of 13": (4, {}, FEW, []),
    "Full precision, as R saves it": (15, {"na_rep": "NA", "index": True}, ALL, []),
    "Semicolons and decimal commas": (
        4,
        {"sep": ";", "decimal": ","},
        ALL,
        ["--separator", ";", "--decimal", ","],
    ),
}


def survey() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 10))).add_prefix("x")
    table["region"] = rng.choice(["north", "south", "west"], ROWS)
    table["s"] = rng.integers(2, size=ROWS)
    return table.assign(y=np.where(table["s"], rng.normal(size=ROWS), np.nan))


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def read_once(arguments: list[str]) -> None:
    from pymc_heckbvs.command.models import _formulas_and_data
    from pymc_heckbvs.command.options import build_parser

    options = build_parser().parse_args(arguments)
    before, start = peak_megabytes(), time.perf_counter()
    *_, table = _formulas_and_data(options)
    seconds = time.perf_counter() - start
    assert len(table) == ROWS
    assert table["x0"].dtype == float
    print(json.dumps([seconds, peak_megabytes() - before]))


def main() -> None:
    table = survey()
    print("| File | Size (MB) | Seconds | Memory (MB) |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "survey.csv"
        for name, (decimals, saving, (outcome, selection), options) in CASES.items():
            table.round(decimals).to_csv(path, **{"index": False} | saving)
            job = ["select", str(path), "--outcome", outcome, "--selection", selection, *options]
            runs = [
                json.loads(subprocess.check_output([sys.executable, "-P", __file__, *job]))
                for _ in range(REPEATS)
            ]
            seconds, memory = map(statistics.median, zip(*runs, strict=True))
            print(f"| {name} | {path.stat().st_size / 2**20:.0f} | {seconds:.2f} | {memory:.0f} |")


if __name__ == "__main__":
    read_once(sys.argv[1:]) if sys.argv[1:] else main()
