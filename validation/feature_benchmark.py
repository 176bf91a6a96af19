"""Time and peak memory of every feature, through Python and the command, at three sizes.

    python -m validation.feature_benchmark [WORD ...]

Words keep just the features whose names contain one. Each cell is from a process of its own.
A Python time is for the call alone, with compiled code loaded; a command's is for the whole
process. It takes about twenty minutes.
"""

import io
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pandas as pd

import pymc_heckbvs as hb
from validation.benchmark import in_fresh_process, peak_memory, seconds
from validation.missing_designs import with_blank_cells
from validation.studies import print_table

SIZES = {"small": (500, 8), "usual": (5000, 16), "ten times": (50_000, 16)}
QUIET = {"random_seed": 1, "progressbar": False}


class Case:
    """What the features start from. None of it is timed."""

    def __init__(self, n: int, p: int, folder: Path) -> None:
        self.n, self.p, self.folder = n, p, folder
        self.data = hb.simulate(n=n, p=p, random_seed=n + 77)
        self.complete = self.data.drop(columns="s").dropna()
        self.binary = hb.simulate(n=n, p=p, family="probit", random_seed=n + 77)
        self.blanks = with_blank_cells(self.data, 0.02, 1)

    def build(self, data: pd.DataFrame | None = None, **options: object) -> hb.HeckmanBVS:
        return hb.HeckmanBVS(
            "y ~ .", "s ~ .", self.data if data is None else data, **hb.PAPER | options
        )

    @cached_property
    def result(self) -> hb.SearchResult:
        return self.build().search(**QUIET)

    def file(self, name: str) -> Path:
        path = self.folder / f"{name}-{self.n}"
        if not path.exists() and name == "result":
            self.result.save(path)
        elif not path.exists():
            getattr(self, name).to_csv(path, index=False)
        return path


def _replay(case: Case) -> object:
    analysis = hb.SequentialBVS("y ~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8", random_seed=1)
    return analysis.replay(case.complete, len(case.complete) // 20, progressbar=False)


def _in_pymc(case: Case) -> object:
    median = case.result.median_model
    return hb.bridge_sample(median.to_pymc(), median.sample(log_likelihood=False, **QUIET))


def _compare(case: Case) -> object:
    median = case.result.median_model
    smaller = median.model.submodel(median.outcome[1:], median.selection)
    return hb.compare({"median": median, "smaller": smaller}, **QUIET)


def _reopen(case: Case) -> object:
    case.result.save(case.folder / "saved")
    return hb.load(case.folder / "saved")


TABLE = "{data} --outcome y~. --selection s~."
HECKMAN = f"{TABLE} --paper --seed 1"
# By name: the Python call, and the command's words.
FEATURES: dict[str, tuple[Callable[[Case], object], str]] = {
    "search": (lambda c: c.build().search(**QUIET), f"select {HECKMAN}"),
    "search, single mode": (
        lambda c: c.build().search(marginal="laplace", **QUIET),
        f"select {HECKMAN} --marginal laplace",
    ),
    "search, t errors": (
        lambda c: c.build(family="t").search(**QUIET),
        f"select {HECKMAN} --family t",
    ),
    "search, probit": (
        lambda c: c.build(c.binary, family="probit").search(**QUIET),
        f"select {HECKMAN} --family probit".replace("data", "binary"),
    ),
    "search, 2% blanks": (
        lambda c: c.build(c.blanks).search(**QUIET),
        f"select {HECKMAN}".replace("data", "blanks"),
    ),
    "spike-and-slab": (
        lambda c: c.build().spike_and_slab(**QUIET),
        f"spike-and-slab {TABLE} --seed 1",
    ),
    "adaptive LASSO": (
        lambda c: c.build().adaptive_lasso(),
        f"adaptive-lasso {TABLE}",
    ),
    "linear": (
        lambda c: hb.LinearBVS("y ~ .", c.complete).search(**QUIET),
        "linear {complete} --outcome y~. --seed 1",
    ),
    "linear, 2% blanks": (
        lambda c: hb.LinearBVS("y ~ . - s", c.blanks).search(**QUIET),
        "linear {blanks} --outcome y~.-s --seed 1",
    ),
    "sequential, 20 looks": (
        _replay,
        "sequential {complete} --outcome y~x1+x2+x3+x4+x5+x6+x7+x8 --every {every} --seed 1",
    ),
    "study, 20 replicates": (
        lambda c: hb.study(
            {"one": {"n": c.n, "p": c.p}}, {"paper": "paper"}, replicates=20, **QUIET
        ),
        "study --n {n} --p {p} --methods paper --replicates 20 --seed 1",
    ),
    "sensitivity": (lambda c: c.result.sensitivity(**QUIET), f"sensitivity {HECKMAN}"),
    "audit, 3 models": (lambda c: c.result.audit(3, **QUIET), f"audit {HECKMAN} --models 3"),
    "coefficients": (lambda c: c.result.coefficients(), "coefficients {result}"),
    "coefficients, conditional": (
        lambda c: c.result.coefficients(conditional=True),
        "coefficients {result} --conditional",
    ),
    "predict": (lambda c: c.result.predict(kind="selected"), "predict {result} --kind selected"),
    "report": (lambda c: c.result.report(c.folder / "page"), "report {result} {folder}/page"),
    "marginal effects": (lambda c: c.result.marginal_effects(), ""),
    "mean, bias, imputations": (
        lambda c: (c.result.population_mean(), c.result.selection_bias(), c.result.impute()),
        "",
    ),
    "rho curve": (lambda c: c.result.rho_curve(), ""),
    "inclusion plot": (lambda c: c.result.plot.inclusion().savefig(io.BytesIO()), ""),
    "ML and two-step": (
        lambda c: (c.result.median_model.mle(robust=True), c.result.median_model.two_step()),
        "",
    ),
    "save and load": (_reopen, ""),
    "NUTS": (lambda c: c.result.median_model.sample(**QUIET), ""),
    "NUTS, then PyMC bridge": (_in_pymc, ""),
    "LOO of 2 models": (_compare, ""),
}


def in_python(name: str, n: int, p: int, folder: Path) -> tuple[float, float]:
    warnings.simplefilter("ignore", UserWarning)
    for case in (Case(300, 8, folder), Case(n, p, folder)):  # the first loads the compiled code
        case.result  # noqa: B018
        taken = seconds(FEATURES[name][0], case)
    return taken, peak_memory()


def command_line(name: str, case: Case) -> list[str]:
    words = FEATURES[name][1]
    kinds = ("data", "binary", "blanks", "complete", "result")
    files = {kind: case.file(kind) for kind in kinds if kind in words}
    return words.format(**vars(case) | files, every=len(case.complete) // 20).split()


def as_command(words: list[str]) -> tuple[float, float]:
    began = time.perf_counter()
    program = Path(sys.executable).with_name("heckbvs")
    subprocess.run([program, *words], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began, peak_memory(resource.RUSAGE_CHILDREN)


def rows(names: list[str], cases: list[Case]):
    for name in names:
        cells = [in_fresh_process(in_python, name, c.n, c.p, c.folder) for c in cases]
        if FEATURES[name][1]:
            cells += [in_fresh_process(as_command, command_line(name, case)) for case in cases]
        texts = [f"{taken:.2f} s, {peak:.1f} GB" for taken, peak in cells]
        yield name, *texts[:3], f"{cells[2][0] / cells[1][0]:.1f}", *(texts[3:] or [""] * 3)


if __name__ == "__main__":
    wanted = [x for x in FEATURES if any(word in x for word in sys.argv[1:] or [""])]
    header = [f"{way}, {size}" for way in ("Python", "Command") for size in SIZES]
    with tempfile.TemporaryDirectory() as place:
        everything = [Case(*size, Path(place)) for size in SIZES.values()]
        print_table(("Feature", *header[:3], "Growth", *header[3:]), rows(wanted, everything))
