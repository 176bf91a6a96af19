"""A family that is defined in one file, with two shapes, gets every feature."""

import contaminated  # noqa: F401
import numpy as np
import pytest
from conftest import trap
from scipy import stats

import pymc_heckbvs as hb

SHARE = 0.15


@pytest.fixture(scope="module")
def result():
    rng, table = trap(0, n=1200)
    u, v = rng.standard_normal((2, len(table))) * np.where(rng.random(len(table)) < SHARE, 3, 1)
    seen = 0.5 + 0.5 * table["x1"] + 0.8 * table["z"] + u > 0
    data = table.assign(s=seen, y=(table["x1"] + 0.5 * u + 0.75**0.5 * v).where(seen))
    model = hb.HeckmanBVS("y ~ x1 + x2 + x3", "s ~ x1 + x2 + z", data, family="contaminated")
    return model.search(method="gibbs", random_seed=1), data


def test_the_search_finds_the_model_and_an_audit_confirms_it(result):
    found, _ = result
    assert found.converged
    assert (found.median_model.outcome, found.median_model.selection) == (("x1",), ("x1", "z"))
    assert found.audit(1).status == "confirmed"


def test_nuts_and_the_estimates_agree_and_cover_the_truth(result):
    found, _ = result
    errors = found.best_model.coefficients().loc["errors"]
    posterior = found.best_model.sample(random_seed=1)["posterior"]
    for name, truth in {"share": SHARE, "width": 3, "sigma": 1, "rho": 0.5}.items():
        mean, sd = errors.loc[name, ["mean", "sd"]]
        assert abs(mean - truth) < 3 * sd
        assert float(posterior[name].mean()) == pytest.approx(mean, abs=0.15 * sd)


def test_the_log_likelihood_is_the_mixtures(result):
    found, data = result
    fit = found.best_model.sample(random_seed=1).isel(chain=0, draw=0)
    beta, alpha, sigma, rho, share, width = (
        fit["posterior"][name].to_numpy()
        for name in ("beta", "alpha", "sigma", "rho", "share", "width")
    )
    index = alpha[0] + data[["x1", "z"]] @ alpha[1:]
    error = (data["y"] - beta[0] - beta[1] * data["x1"]) / sigma

    def likelihood(scale):
        given = stats.norm.cdf((index + rho * error) / np.sqrt(1 - rho**2), scale=scale)
        seen = stats.norm.pdf(error, scale=scale) / sigma * given
        return np.where(data["s"], seen, stats.norm.sf(index, scale=scale))

    expected = np.log((1 - share) * likelihood(1) + share * likelihood(width))
    np.testing.assert_allclose(fit["log_likelihood"]["y"], expected, atol=1e-8)


def test_it_has_a_whole_report_and_can_be_saved(result, tmp_path):
    found, _ = result
    found.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "three times as large" in page
    assert "cannot be" not in page
    assert "left out." not in page
    found.save(tmp_path / "saved.nc")
    assert repr(hb.load(tmp_path / "saved.nc")) == repr(found)


def test_what_it_does_not_define_is_refused(result):
    with pytest.raises(hb.InputError, match="cannot be simulated"):
        hb.simulate(family="contaminated")
    with pytest.raises(hb.InputError, match="'contaminated' has no PyMC distribution"):
        result[0].best_model.to_pymc()
    with pytest.raises(hb.InputError, match=r"two_step\(\) needs family='normal'"):
        result[0].best_model.two_step()
