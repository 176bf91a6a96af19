"""Past a stated limit, the refusal comes before the allocation."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap reads /proc")

# Each case's table is made first. Then the process may grow by only 300 MB.
SCRIPT = """
import contextlib, io, json, resource, sys
import numpy as np, pandas as pd, pyarrow as pa, pyarrow.parquet as pq
import pymc_heckbvs as hb
import pymc_heckbvs.command.jobs
from pymc_heckbvs.command.main import main

def table(rows, columns, dtype=float):
    x = np.broadcast_to(np.arange(rows, dtype=dtype)[:, None] % 7, (rows, columns))
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)], copy=False)
    return frame.assign(y=np.sin(np.arange(rows, dtype="f4")), s=np.arange(rows) % 2 == 0)

def capped(task):
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + 300_000_000, resource.RLIM_INFINITY))
    try:
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            task()
        return printed.getvalue()
    except (hb.InputError, MemoryError) as error:
        return repr(error)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

def model(formula, data):
    return capped(lambda: hb.HeckmanBVS(f"y ~ {formula}", "s ~ x0", data))

def command(name):
    return capped(lambda: main(["select", name, "--outcome", "y ~ .", "--selection", "s ~ ."]))

small = table(100_000, 40).assign(g=np.arange(100_000) // 2 % 997, h=np.arange(100_000) // 4)
with pq.ParquetWriter("packed.parquet", pa.schema({"y": pa.float64(), "s": pa.float64()})) as file:
    for _ in range(40):
        file.write_table(pa.table({"y": np.zeros(10**6), "s": np.zeros(10**6)}))
open("wide.csv", "w").write(",".join(f"x{j}" for j in range(50_001)) + "\\n")
print(json.dumps({
    "rows": model("x0", table(10_000_001, 1, "f4")),
    "table columns": model("x0", table(20, 50_001)),
    "terms": model(".", table(50_000, 2_001)),
    "spelled-out terms": model(" + ".join(f"x{j}" for j in range(9_000)), table(20, 9_000)),
    "product": model(" * ".join(f"x{j}" for j in range(40)), small),
    "power": model("(.)**9", small),
    "order": model(":".join(f"x{j}" for j in range(30)), small),
    "levels": model("C(h)", small),
    "crossed levels": model("C(g) * C(x1)", small),
    "spline": model("bs(x1, df=100000)", small),
    "cells": model(".", table(1_000_000, 401)),
    "packed file": command("packed.parquet"),
    "wide file": command("wide.csv"),
}))
"""
EXPECTED = {
    "rows": "10,000,001 rows; the limit is 10,000,000",
    "table columns": "columns; the limit is 50,000",
    "terms": "2,002 terms; the limit is 2,000",
    "spelled-out terms": "too many terms; the limit is 2,000",
    "product": "too many terms; the limit is 2,000",
    "power": "too many terms; the limit is 2,000",
    "order": "interaction of 30 variables; the limit is 8",
    "levels": "the limit is 3,000. C(h) alone has 24,999",
    "crossed levels": "the limit is 3,000. C(g):C(x1) alone has 5,976",
    "spline": "the limit is 3,000. bs(x1, df=100000) alone",
    "cells": "cells; the limit is 400,000,000",
    "packed file": "40,000,000 rows; the limit is 10,000,000",
    "wide file": "50,001 columns; the limit is 50,000",
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("case", EXPECTED)
def test_refused_under_a_memory_cap(refusals, case):
    assert EXPECTED[case] in refusals[case]
