import os
import shutil
import signal
import subprocess
import sys

import pytest
from conftest import ROOT, build, is_compiled_once, xs

import pymc_heckbvs as hb
from pymc_heckbvs.evidence import single_mode, surrogate
from pymc_heckbvs.evidence.correlation import integral, normal_slices
from pymc_heckbvs.search import targets


def test_one_compilation_serves_all_data_priors_and_models(data):
    other = hb.simulate(n=77, p=8, random_seed=0).assign(group=list("abcdefg") * 11)
    for model in (
        build(data, xs(1, 2), xs(3)),
        build(other, ["group * x1"], xs(7, 8), prior="g", scale_prior="reference"),
    ):
        for marginal in ("integrated", "laplace"):
            model.search(method="gibbs", marginal=marginal, random_seed=0)
    compiled = [
        integral.integrate,
        single_mode.laplace,
        normal_slices._approximate,
        surrogate._subtract_anchor,
        targets.approximate_scores,
    ]
    assert all(map(is_compiled_once, compiled))


PROBE = """
import os, signal, sys
from pymc_heckbvs.compiled.derivatives import with_derivatives
from pymc_heckbvs.compiled.jit import entry_point
scale = with_derivatives("pymc_heckbvs.priors.densities.scale", variables=1)
@entry_point
def slope(tau): return scale(tau, 6.0, 1.0, 0.0, 0.0)[1][0]
TAU = 2 if "whole" in sys.argv else 2.0  # two signatures
if "die" in sys.argv:  # with the code not yet in its place
    def replace(draft, name, replace=os.replace):
        os.kill(os.getpid(), signal.SIGKILL) if ".nbc" in str(name) else replace(draft, name)
    os.replace = replace
"""
COMPILED, CACHED = (3.0, True), (3.0, False)


@pytest.fixture
def start(tmp_path):
    """Start a process that compiles one small function, in a copy of the package."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "pymc_heckbvs", tmp_path / "pymc_heckbvs", ignore=ignored)
    (tmp_path / "probe.py").write_text(PROBE)
    return lambda *arguments, **variables: subprocess.Popen(
        [sys.executable, "-c", "import probe; print(probe.slope(probe.TAU))", *arguments],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outcome(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return float(out), "compiling" in err


def test_cached_code_is_not_used_after_a_graph_changes(start, tmp_path):
    assert [outcome(start()), outcome(start())] == [COMPILED, CACHED]
    graph = tmp_path / "pymc_heckbvs" / "priors" / "densities.py"
    graph.write_text(graph.read_text().replace("(rows + shape", "(2 * rows + shape"))
    assert outcome(start()) == (6.0, True)


def test_editing_the_command_or_the_output_keeps_the_cached_code(start, tmp_path):
    assert outcome(start()) == COMPILED
    for name in ("command/main.py", "output/report.py"):
        with (tmp_path / "pymc_heckbvs" / name).open("a") as file:
            file.write("# edited\n")
    assert outcome(start()) == CACHED


def test_two_processes_compile_at_once(start):
    assert [outcome(process)[0] for process in [start(), start()]] == [3.0, 3.0]
    assert outcome(start()) == CACHED


def test_a_kill_or_a_truncated_cache_costs_one_more_compilation(start, tmp_path):
    doomed = start("die")
    doomed.communicate()
    assert doomed.returncode == -signal.SIGKILL
    assert outcome(start()) == COMPILED
    for path in (tmp_path / "__pycache__").glob("*.nb[ci]"):
        path.write_bytes(path.read_bytes()[:20])
    assert [outcome(start()), outcome(start())] == [COMPILED, CACHED]


def test_a_kill_after_damage_never_leaves_another_signatures_code(start, tmp_path):
    assert outcome(start()) == COMPILED
    for path in (tmp_path / "__pycache__").glob("*.nbi"):  # Numba's own index, were there one
        path.write_bytes(b"")
    start("whole", "die").communicate()
    assert [outcome(start("whole")), outcome(start("whole"))] == [COMPILED, CACHED]
    first, second = (tmp_path / "__pycache__").glob("*.nbc")
    second.write_bytes(first.read_bytes())
    assert sorted([outcome(start()), outcome(start("whole"))]) == [CACHED, COMPILED]


def test_code_without_bounds_checks_is_not_used_when_they_are_asked_for(start):
    assert [outcome(start()), outcome(start(NUMBA_BOUNDSCHECK="1"))] == [COMPILED, COMPILED]


def test_a_read_only_install_and_home_still_get_a_cache(start, tmp_path):
    (tmp_path / "__pycache__").touch()  # files in the folders' places stop even root
    (tmp_path / "spare").mkdir()
    places = {"HOME": str(tmp_path / "probe.py" / "home"), "TMPDIR": str(tmp_path / "spare")}
    assert [outcome(start(**places)), outcome(start(**places))] == [COMPILED, CACHED]
