import json
import os

import h5netcdf
import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE, build, xs

import pymc_heckbvs as hb
from pymc_heckbvs.support import atomic

# One kept formula omits a level, which formulaic and pandas warn of as they did when it was saved.
pytestmark = pytest.mark.filterwarnings("ignore:Data has categories", "ignore:Constructing a Categ")
ESTIMATES = json.loads((REFERENCE / "estimates_version_3.json").read_text())


@pytest.fixture
def saved(data, tmp_path):
    build(data, xs(1, 5), xs(5)).search().save(tmp_path / "result.nc")
    return tmp_path / "result.nc"


@pytest.mark.parametrize("method", ["enumerate", "gibbs"])
def test_a_loaded_result_is_the_same_in_every_way(data, tmp_path, method):
    rng = np.random.default_rng(0)
    frame = data.assign(
        y=data["y"].astype(object).where(data["s"] == 1, "."),
        s=data["s"].map({1: "yes", 0: "no"}).astype("string"),
        band=pd.cut(data["x2"], [-9, 0, 1, 9]),
        unused=pd.Timestamp(0),
        **{
            "région/é": pd.Categorical(rng.choice(list("zab"), 300), list("zba")),
            "flag": pd.array(rng.random(300) < 0.4, dtype="boolean"),
            "code": rng.integers(3, size=300),
        },
    ).set_axis(
        pd.MultiIndex.from_arrays([rng.choice(list("uv"), 300), range(300)], names=["a", None])
    )
    result = hb.HeckmanBVS(
        "y ~ bs(x5, df=3, lower_bound=-9, upper_bound=9) + `région/é` + band + flag",
        "s ~ center(x4) * C(code) + I(x5.clip(-1, 1))",
        frame,
        prior=hb.MOMPrior(epsilon=np.float64(0.02)),
        model_prior={"band": 0.7, ("selection", "C(code)"): 0.2},
        scale_prior="reference",
        rho_prior=hb.BetaCorrelation(2, 1),
        force="flag",
        max_terms=np.int64(5),
    ).search(method=method, random_seed=np.random.default_rng(1))
    result.save(tmp_path / "result.nc")
    loaded = hb.load(tmp_path / "result.nc")

    assert (repr(loaded), loaded.diagnostics) == (repr(result), result.diagnostics)
    assert loaded.model.priors == result.model.priors
    assert loaded.to_datatree().equals(result.to_datatree())
    for table in (
        lambda r: r.inclusion,
        lambda r: r.models,
        lambda r: r.coefficients(conditional=True),
        lambda r: r.predict(kind="selected"),
        lambda r: r.predict(frame.head(3), "observed"),
        lambda r: r.marginal_effects(),
        lambda r: r.impute(2),
        lambda r: r.median_model.two_step().table,
        lambda r: r.sensitivity([], "g").inclusion,
    ):
        pd.testing.assert_frame_equal(table(loaded), table(result))
    assert "unused" not in loaded.model.engine.design.table


def test_an_unconverged_search_warns_again_when_loaded(data, tmp_path):
    with pytest.warns(hb.SearchWarning):
        build(data, xs(1, 6), xs(6)).search(sweeps=10, tolerance=1e-6).save(tmp_path / "result.nc")
    with pytest.warns(hb.SearchWarning, match="has not converged"):
        hb.load(tmp_path / "result.nc")


def test_a_search_with_no_terms_is_saved(data, tmp_path):
    result = build(data, [], []).search()
    result.save(tmp_path / "result.nc")
    assert hb.load(tmp_path / "result.nc").coefficients().equals(result.coefficients())


@pytest.mark.parametrize("path", sorted(REFERENCE.glob("*_version_[23].nc")), ids=lambda p: p.stem)
def test_saved_files_open(path, tmp_path):
    loaded, (kind, version) = hb.load(path), path.stem.split("_", 1)
    expected = pd.DataFrame(json.loads((REFERENCE / f"{version}.json").read_text())[kind])
    pd.testing.assert_frame_equal(
        loaded.inclusion.reset_index()[expected.columns], expected, check_exact=True
    )
    loaded.save(tmp_path / "again.nc")
    assert repr(hb.load(tmp_path / "again.nc")) == repr(loaded)


@pytest.mark.parametrize("kind", ESTIMATES)
def test_saved_files_give_the_estimates_that_their_release_gave(kind, tmp_path):
    hb.load(REFERENCE / f"{kind}_version_3.nc").save(tmp_path / "again.nc")
    loaded, expected = hb.load(tmp_path / "again.nc"), ESTIMATES[kind]
    result = loaded.result if kind == "sequence" else loaded
    tables = {"coefficients": result.coefficients, "effects": result.marginal_effects}
    for name in tables.keys() & expected.keys():
        table = tables[name]()
        then = pd.DataFrame(expected[name]).set_index(table.index.names)
        assert table.index.tolist() == then.index.tolist()
        # Another processor may round its way to other draws: this is four Monte Carlo errors.
        assert (abs(table["mean"] - then["mean"]) <= 0.09 * then["sd"]).all()
    if "best" in expected:
        assert result.models["log_marginal"][0] == pytest.approx(expected["best"], abs=1e-6)
        error = 0.012 if kind == "transforms" else 1e-6  # that score is a Monte Carlo estimate
        assert result.best_model.log_marginal() == pytest.approx(expected["best"], abs=error)


def test_a_saved_sequence_goes_on_as_its_release_would_have():
    expected = ESTIMATES["sequence"]
    resumed = hb.load(REFERENCE / "sequence_version_3.nc").update(expected["new_rows"])
    pd.testing.assert_frame_equal(
        resumed.inclusion.reset_index(), pd.DataFrame(expected["resumed"]), rtol=1e-7
    )


def test_a_version_1_file_opens(tmp_path):
    result = hb.load(REFERENCE / "result_version_1.nc")
    expected = json.loads((REFERENCE / "result_version_1.json").read_text())
    assert result.version == "0.2.0"
    assert result.model.describe() == expected["model"]
    assert result.inclusion.reset_index().to_dict("records") == expected["inclusion"]
    best = expected["models"][0]
    assert result.best_model.log_marginal() == pytest.approx(best["log_marginal"], abs=0.05)
    new = pd.DataFrame({"x4": [0.0], "x5": [0.0], "group": ["b"]})
    assert 0.5 < result.predict(new, "probability")["mean"].item() < 1
    result.save(tmp_path / "again.nc")
    assert repr(hb.load(tmp_path / "again.nc")) == repr(result)


def test_files_that_are_not_results_are_named(saved, tmp_path):
    content, other = saved.read_bytes(), tmp_path / "other.nc"
    for damaged in (b"", b"y,s\n1,1\n", content[: len(content) // 2]):
        other.write_bytes(damaged)
        with pytest.raises(hb.InputError, match="not a saved result, or is damaged"):
            hb.load(other)
    with pytest.raises(hb.InputError, match="No such file"):
        hb.load(tmp_path / "absent.nc")
    hb.load(saved).to_datatree().to_netcdf(other, engine="h5netcdf")
    with pytest.raises(hb.InputError, match="netCDF file, but not a saved result"):
        hb.load(other)
    with h5netcdf.File(saved, "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(hb.InputError, match=r"format version 99.*upgrade"):
        hb.load(saved)


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_saving_over_a_file_keeps_its_mode_for_the_draft_too(saved, monkeypatch, mode):
    drafts, sync = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda file: drafts.append(os.fstat(file).st_mode) or sync(file)
    )
    saved.chmod(mode)
    hb.load(saved).save(saved)
    assert [own & 0o777 for own in (*drafts, saved.stat().st_mode)] == [mode, mode]


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(atomic.os, "fsync", full)
    with pytest.raises(hb.InputError, match="No space left"):
        hb.load(saved).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
