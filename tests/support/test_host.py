"""The package works in threads, child processes and notebooks, and leaves its host as it was."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from conftest import REGIONS, build, xs

from pymc_heckbvs.support import host
from pymc_heckbvs.support.workers import Workers

SEARCH = """
import pymc_heckbvs as hb
data = hb.simulate(n=300, p=6, random_seed=1)
result = hb.HeckmanBVS("y ~ .", "s ~ .", data).search(random_seed=1)
"""


def run(folder, script):
    (folder / "script.py").write_text(script, encoding="utf-8")
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_process_is_left_as_it_was_found(tmp_path):
    script = f"""
import logging, os, random, warnings
import numpy as np, pandas, threadpoolctl

def state():
    root, pools = logging.root, threadpoolctl.threadpool_info()
    return {{
        "filters": list(warnings.filters),
        "showwarning": warnings.showwarning,
        "logging": (root.level, list(root.handlers), root.manager.disable),
        "random": random.getstate(),
        "numpy": (np.random.get_state()[1].tolist(), np.random.get_state()[2], np.geterr()),
        "environment": dict(os.environ),
    }} | {{pool["filepath"]: pool["num_threads"] for pool in pools}}

before = state()
{SEARCH}
odd = hb.HeckmanBVS("y ~ np.exp(`a b`)", "s ~ x5", data.assign(**{{"a b": data.x1}})).search()
odd.predict(), repr(odd), result.report("report.html"), result.save("result.nc")
hb.load("result.nc").median_model.sample(random_seed=1), result.audit(1)
after = state()
print([name for name in before if before[name] != after[name]])
"""
    assert run(tmp_path, script) == "[]\n"


def test_the_spawn_method_needs_no_main_guard(tmp_path):
    script = f"""
import multiprocessing
multiprocessing.set_start_method("spawn")
{SEARCH}
result.median_model.sample(random_seed=1), result.sensitivity([], ["g"])
print(result.converged, multiprocessing.active_children())
"""
    assert run(tmp_path, script) == "True []\n"


def test_threads_share_a_model_and_get_the_main_threads_answer(tmp_path):
    model = build(REGIONS, [*xs(1, 2, 3, 4, 5), "region"], xs(1, 2, 3, 4, 5, 6))

    def analyse(name):
        result = model.search(random_seed=1)
        result.report(tmp_path / name)
        return result.inclusion

    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(analyse, ["one.html", "other.html"]))
    for answer in answers:
        pd.testing.assert_frame_equal(
            answer, model.search(random_seed=1).inclusion, check_exact=True
        )
    assert plt.get_fignums() == []


def test_a_notebook_shows_the_result_and_its_figure(tmp_path):
    cells = [SEARCH + "result", "result.plot.inclusion();", "result.report('report.html')"]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(book, tmp_path / "in.ipynb")
    execute = "nbformat.write(nbclient.execute(nbformat.read('in.ipynb', 4)), 'out.ipynb')"
    run(tmp_path, f"import nbclient, nbformat\n{execute}")
    summary, figure, report = (
        cell.outputs for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells
    )
    assert "Most probable models" in summary[-1]["data"]["text/html"]
    assert ["image/png" in output["data"] for output in figure] == [True]
    assert not [
        output
        for output in summary + report
        if output["output_type"] == "stream" and "Warning" in output["text"]
    ]


def test_a_quota_of_cores_is_respected(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which loky reads beside a container's limit
    with Workers(None, progressbar=False) as workers:
        threads = workers.map(lambda _: time.sleep(0.002) or threading.get_ident(), range(50))
    assert len(set(threads)) == 1


@pytest.mark.skipif(os.name != "posix", reason="permissions")
def test_a_spare_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first = host.spare_folder.__wrapped__()
    assert host.spare_folder.__wrapped__() == first
    first.chmod(0o777)
    assert host.spare_folder.__wrapped__() != first
