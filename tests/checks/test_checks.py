import io
import json

import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE, build, load, reference_model, xs
from scipy.special import softmax

import pymc_heckbvs as hb
from pymc_heckbvs.checks import audit
from pymc_heckbvs.command.main import main
from pymc_heckbvs.evidence import IntegratedEvidence
from pymc_heckbvs.sampling import guide, nuts

MROZ = [
    c for c in json.loads((REFERENCE / "marginals.json").read_text()) if c["data"] == "mroz.csv"
]
COMMAND = [str(REFERENCE / "simulated_a.csv"), "--seed", "1"]
COMMAND += ["--outcome", "y ~ 1 + x1 + x4 + x9", "--selection", "s ~ 1 + x1 + x5"]


@pytest.fixture
def model():
    return build(load("simulated_a.csv"), xs(1, 4, 9), xs(1, 5))


def test_an_audit_confirms_the_default(model):
    result = model.search(random_seed=1)
    checked = result.audit(3)
    table = checked.table
    assert table["search"].tolist() == result.models["log_marginal"][:3].tolist()
    assert table["laplace"][0] == result.best_model.log_marginal("laplace")
    assert (table["error"].abs() < 3 * table["bridge_se"] + 0.02).all()
    assert (table["bridge_se"] <= 0.02).all()
    assert checked.status == "confirmed"
    assert checked.verdict.startswith("Confirmed: for the 3 most probable models")
    assert checked.table.equals(result.audit(3).table)
    assert "<table>" in checked._repr_html_()
    (dots,) = (line for line in checked.plot().axes[0].lines if line.get_label() == "search")
    assert list(dots.get_xdata()) == table["error"].tolist()


@pytest.mark.parametrize("case", MROZ, ids=lambda case: case["prior"])
def test_the_audits_bridge_matches_the_references(case):
    submodel = reference_model(case).full_model
    estimate = audit.bridge_one(submodel.record, 0.02, None, np.random.default_rng(1))
    assert estimate.log_marginal == pytest.approx(case["log_marginal"], abs=3 * estimate.se + 0.02)


def test_an_audit_exposes_wrong_scores_and_mends_the_probabilities(data, monkeypatch):
    model = build(data, xs(5, 6), xs(5), force="x5")
    truth, score = model.search(), IntegratedEvidence.quick_log_marginal
    monkeypatch.setattr(
        IntegratedEvidence, "quick_log_marginal", lambda e, m: score(e, m) + 1.5 * m[1]
    )
    checked = model.search(random_seed=1).audit()
    assert checked.status == "contradicted"
    assert "(x6, outcome)" in checked.verdict
    assert checked.inclusion["change"].min() < -0.1
    np.testing.assert_allclose(checked.inclusion["audited"], truth.inclusion["pip"], atol=0.01)


def test_unaudited_models_keep_their_probability():
    models = np.array([[1, 0], [0, 1]], dtype=bool)
    moved = audit.moved_inclusion(
        np.array([0.5, 0.4]), models, np.array([0.3, 0.1]), np.array([3, 2.0])
    )
    new = 0.4 * softmax(np.log([0.3, 0.1]) - [3, 2])
    assert moved == pytest.approx(np.array([0.2, 0.3]) + new)


def test_the_bridge_does_not_inherit_errors_of_the_normal_approximations(monkeypatch):
    def distorted(*arguments):
        honest = guide.guide(*arguments)
        tilted = honest.constant + 1.5 * np.tanh(4 * honest.z)
        widened = {"constant": tilted, "linear": honest.linear, "curvature": honest.curvature}
        return honest._replace(**{name: 0.6 * part for name, part in widened.items()})

    submodel = build(load("simulated_b.csv"), [], []).full_model  # rho has two modes
    monkeypatch.setattr(nuts, "guide", distorted)
    estimate = audit.bridge_one(submodel.record, 0.02, None, np.random.default_rng(1))
    assert estimate.log_marginal == pytest.approx(
        submodel.log_marginal(), abs=3 * estimate.se + 0.02
    )


def test_a_failed_bridge_makes_the_audit_inconclusive(model, monkeypatch):
    monkeypatch.setattr(nuts, "_STRAY", 0.0)
    monkeypatch.setattr(audit, "LONGEST_CHAIN", 500)
    checked = model.search().audit(1)
    assert checked.status == "inconclusive"
    assert "WARNING: Model 1: Bridge sampling failed" in repr(checked)
    assert (checked.inclusion["change"] == 0).all()
    assert "no bridge" in checked.plot().axes[0].get_yticklabels()[0].get_text()


def test_sensitivity_equals_separate_searches(data):
    def search(**priors):
        options = {"force": {"selection": "x6"}, "max_terms": 3} | priors
        return build(data, xs(1, 2, 6), xs(1, 6), **options).search()

    others = ["paper", "g", hb.UniformModels(), hb.BetaCorrelation(2, 2)]
    sensitivity = search().sensitivity([0.04, 0.02], others)
    expected = {
        "scaled, epsilon=0.04": search(),
        "scaled, epsilon=0.02": search(prior=hb.ScaledPrior(epsilon=0.02)),
        "paper": search(**hb.PAPER),
        "g": search(prior="g"),
        "uniform": search(model_prior="uniform"),
        "(rho + 1)/2 ~ Beta(2, 2)": search(rho_prior=hb.BetaCorrelation(2, 2)),
    }
    assert list(sensitivity.inclusion) == list(expected)
    assert [text.get_text() for text in sensitivity.plot().legends[0].texts] == list(expected)
    for label, result in expected.items():
        assert sensitivity.inclusion[label].equals(result.inclusion["pip"])
        assert sensitivity.median_models[label].outcome == result.median_model.outcome


def test_section_7_3(rand_result):
    result = rand_result
    pip = result.sensitivity().inclusion
    assert list(pip) == ["mom, epsilon=0.05", "mom, epsilon=0.04", "mom, epsilon=0.02", "g"]
    slight, sparse = (pip.iloc[:, k] - pip.iloc[:, 0] for k in (1, 2))
    assert slight.sum() < 0 and slight.abs().max() < 0.15
    assert sparse["outcome", "xage"] > 0.1 and sparse["outcome", "child"] < -0.1


def test_bad_options_are_refused(model):
    result = model.search()
    for call, cause in [
        (lambda: result.audit(0), "models must be"),
        (lambda: result.audit(max_error=0), "max_error must be"),
        (lambda: result.sensitivity(epsilon=2), "epsilon must be"),
        (lambda: result.sensitivity(priors="flat"), "must be one of 'scaled', .*'g'"),
    ]:
        with pytest.raises(hb.InputError, match=cause):
            call()


def test_the_audit_command(model, capsys, tmp_path):
    expected, plot = model.search(random_seed=1).audit(2), tmp_path / "audit.png"
    assert main(["audit", *COMMAND, "--models", "2", "--plot", str(plot)]) == 0
    assert capsys.readouterr().out == f"{expected}\n"
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert main(["audit", *COMMAND, "--models", "2", "--format", "csv"]) == 0
    printed = capsys.readouterr()
    table = pd.read_csv(io.StringIO(printed.out))
    assert table["bridge"].tolist() == pytest.approx(expected.table["bridge"].tolist())
    assert "Confirmed" in printed.err
    harder = ["--outcome", "y ~ .", "--selection", "s ~ .", "--paper", "--marginal", "laplace"]
    assert main(["audit", *COMMAND, *harder, "--models", "2", "--format", "json"]) == 4
    assert json.loads(capsys.readouterr().out)["status"] == "contradicted"
    for path in (tmp_path / "audit.txt", tmp_path / "absent" / "audit.png"):
        assert main(["audit", *COMMAND, "--plot", str(path)]) == 2
        assert capsys.readouterr().out == ""


def test_the_sensitivity_command(model, capsys):
    expected = model.search().sensitivity(0.01, "uniform").inclusion
    options = ["--epsilons", "0.01", "--priors", "uniform", "--format"]
    assert main(["sensitivity", *COMMAND, *options, "csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=[0, 1])
    pd.testing.assert_frame_equal(table, expected, check_names=False)
    assert main(["sensitivity", *COMMAND, *options, "json"]) == 0
    assert list(json.loads(capsys.readouterr().out)) == list(expected)
