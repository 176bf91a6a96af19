import shutil
import subprocess
import sys

from conftest import ROOT, build, xs

import pymc_heckbvs as hb
from pymc_heckbvs.evidence import integrated, single_mode, slices, surrogate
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
        integrated.integrate,
        single_mode.laplace,
        slices._slice,
        surrogate._subtract_anchor,
        targets.approximate_scores,
    ]
    assert [len(function.signatures) for function in compiled] == [1] * len(compiled)


def test_cached_code_is_not_used_after_a_graph_changes(tmp_path):
    package = shutil.copytree(
        ROOT / "pymc_heckbvs",
        tmp_path / "pymc_heckbvs",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (tmp_path / "probe.py").write_text(
        "from pymc_heckbvs.compiled.derivatives import with_derivatives\n"
        "from pymc_heckbvs.compiled.jit import entry_point\n"
        "jacobian = with_derivatives('families.normal.jacobian', variables=1)\n"
        "@entry_point\n"
        "def slope(tau): return jacobian(tau, 6.0)[1][0]\n"
    )

    def run():
        command = [sys.executable, "-c", "import probe; print(probe.slope(2.0))"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return float(done.stdout), "compiling" in done.stderr

    assert [run(), run()] == [(3.0, True), (3.0, False)]
    graph = package / "families" / "normal.py"
    graph.write_text(
        graph.read_text().replace("n_selected * pt.log(tau)", "2 * n_selected * pt.log(tau)")
    )
    assert run() == (6.0, True)
