import functools
import gc
import os
import re
import signal
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.linalg  # noqa: F401
import threadpoolctl
from hypothesis import settings

import pymc_heckbvs as hb

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
OUTSIDE_DATA = Path(os.environ.get("HECKBVS_DATA", ROOT.parent / "shared" / "data"))

REGIONS = hb.simulate(n=300, p=6, random_seed=1).assign(
    region=lambda d: np.array(["north", "south", "west"])[np.digitize(d["x6"], [-0.5, 0.5])]
)

# A shell starts background jobs with Ctrl-C ignored, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Two test processes share the cores, and idle BLAS threads would spin on them.
threadpoolctl.threadpool_limits(1)
gc.set_threshold(100_000)  # compiling makes many long-lived objects

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """One process compiles the other families while the second compiles the normal one."""
    items.sort(key=lambda item: item.path.name != "test_family_features.py")


def is_compiled_once(function):
    """Other tests may have compiled it for the other families."""
    tags = [re.search(r"\w+_[0-9a-f]{8}\(|$", str(types[0]))[0] for types in function.signatures]
    return len(set(tags)) == len(tags) > 0


@functools.cache
def load(name):
    if name in ("rand.csv", "mroz.csv"):
        return getattr(hb.datasets, name.removesuffix(".csv"))()
    path = (REFERENCE if name.startswith("simulated") else OUTSIDE_DATA) / name
    if not path.exists():
        pytest.skip(f"{name} is not in the folder named by HECKBVS_DATA")
    return pd.read_csv(path)


def build(data, outcome, selection, y="y", s="s", **options):
    return hb.HeckmanBVS(
        f"{y} ~ {' + '.join(['1', *outcome])}",
        f"{s} ~ {' + '.join(['1', *selection])}",
        data,
        **options,
    )


def score(data, outcome="y ~ x4 + region * x5", selection="s ~ x3 + x5 + region", **options):
    return hb.HeckmanBVS(outcome, selection, data, **options).full_model.log_marginal()


def reference_model(case):
    data = load(case["data"])
    return build(
        data,
        case["outcome"],
        case["selection"],
        case["y"],
        case["s"],
        **hb.PAPER | {"prior": case["prior"]},
    )


def xs(*numbers):
    return [f"x{number}" for number in numbers]


def dataset_model(name):
    frame = load(name)
    return hb.HeckmanBVS(frame.attrs["outcome"], frame.attrs["selection"], frame, **hb.PAPER)


@pytest.fixture(scope="session")
def rand_result():
    return dataset_model("rand.csv").search(random_seed=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def data():
    return hb.simulate(n=300, p=6, random_seed=1)


def trap(seed, n=500, rho=0.5):
    """Covariates and a selection rule, with the outcome's error as `e`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((n, 4)), columns=["x1", "x2", "x3", "z"])
    u, v = rng.standard_normal((2, n))
    selected = 0.5 + 0.5 * table["x1"] + 0.8 * table["z"] + u > 0
    return rng, table.assign(s=selected.astype(int), e=rho * u + np.sqrt(1 - rho**2) * v)


def with_outcome(table, mean):
    return table.assign(y=(mean + table["e"]).where(table["s"] == 1)).drop(columns="e")


def log_bayes_factor(x, y, v, g):
    """The slides' equation (2), corrected, for each of the covariances `v`."""
    x, y, v = x - x.mean(axis=-2, keepdims=True), y - y.mean(), v / np.reshape(g, (-1, 1, 1))
    gram, pull = x.mT @ x + v, x.mT @ y
    explained = (pull * np.linalg.solve(gram, pull[..., None])[..., 0]).sum(axis=-1)
    volume = np.linalg.slogdet(gram)[1] - np.linalg.slogdet(v)[1]
    return -(len(y) - 1) / 2 * np.log1p(-explained / (y @ y)) - volume / 2
