"""Evidence as the rows arrive."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from conftest import REGIONS
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pymc_heckbvs as hb
from pymc_heckbvs.command.main import main
from pymc_heckbvs.sequential.history import History
from validation.missing_designs import comment_design, linear_design, with_blank_cells
from validation.sequential_study import keeps_the_truth

DATA = linear_design(0, 60, 4, [1, 0.5], variance=1)
HOLED = with_blank_cells(DATA, 0.08, 0, spare=[])


def begin(**options):
    return hb.SequentialBVS("y ~ .", **{"random_seed": 1} | options)


def test_the_default_set_is_the_formula_done_by_least_squares():
    analysis = begin().replay(DATA, every=5)
    x = ((DATA - DATA[:20].mean()) / DATA[:20].std()).drop(columns="y")

    def e_value(terms, n):
        included = np.c_[np.ones(n), x[list(terms)][:n]]
        rest = np.c_[x.drop(columns=list(terms))[:n], DATA["y"][:n]]
        rest -= included @ np.linalg.lstsq(included, rest)[0]
        z, y = rest[:, :-1], rest[:, -1]
        gram = np.eye(z.shape[1]) + z.T @ z
        fit = y @ z @ np.linalg.solve(gram, z.T @ y) / (y @ y)
        return np.linalg.det(gram) ** -0.5 * (1 - fit) ** (-(n - len(terms) - 1) / 2)

    everything = hb.LinearBVS("y ~ .", DATA).search().models
    highest = {
        terms: max(e_value(terms, n) for n in range(20, 61, 5)) for terms in everything["outcome"]
    }
    found = analysis.confidence_set.set_index("outcome")["e_value"].to_dict()
    assert found == pytest.approx({terms: e for terms, e in highest.items() if e < 10})
    assert 1 < len(found) < 16

    kept = everything[everything["outcome"].isin(found)]
    has = np.array([[term in terms for term in x] for terms in kept["outcome"]])
    table, share = analysis.inclusion, len(found) / 16
    np.testing.assert_allclose(table["set_based"], has.mean(axis=0))
    np.testing.assert_allclose(
        table["mixed"], share * has.mean(axis=0) + (1 - share) * table["pip"]
    )
    np.testing.assert_allclose(
        table["renormalised"], np.average(has, axis=0, weights=kept["probability"])
    )
    assert analysis.certain_terms == tuple(x.columns[has.all(axis=0)])


def test_the_heuristic_is_the_comments_formula():
    analysis, highest = begin(confidence_set="arnold-ly", rate=0.5).replay(DATA, every=10), 0
    for look, n in enumerate(range(20, 61, 10), start=1):
        logs = (
            hb.LinearBVS("y ~ .", DATA[:n])
            .search()
            .models.set_index("outcome")["log_marginal"]
            .sort_index()
        )
        terms = np.exp(0.5 * 16 / 15 * (logs.to_numpy() - logs.to_numpy()[:, None]) - look / 8)
        highest = np.maximum(
            highest, pd.Series((terms.sum(axis=1) - terms.diagonal()) / 15, logs.index)
        )
    assert analysis.confidence_set.set_index("outcome")["e_value"].to_dict() == pytest.approx(
        highest[highest < 10].to_dict()
    )
    assert "heuristic" in str(analysis)


def test_the_default_set_keeps_its_coverage():
    kept = sum(
        keeps_the_truth(comment_design(seed), ["x1", "x2", "x6", "x7"], 19) for seed in range(150)
    )
    assert stats.binom.cdf(kept, 150, 0.9) > 0.01


def test_each_look_is_the_search_on_the_rows_so_far():
    analysis = begin(tolerance=0.01).replay(HOLED, every=20)
    assert analysis.looks["set_rows"].tolist() == [len(HOLED[:n].dropna()) for n in (20, 40, 60)]
    for n in (20, 40, 60):
        alone = hb.LinearBVS("y ~ .", HOLED[:n]).search(random_seed=0).inclusion["pip"]
        np.testing.assert_allclose(analysis.trajectory.loc[n, "pip"], alone, atol=0.05)
    nothing_dropped = begin(alpha=1e-30).update(HOLED).inclusion
    np.testing.assert_allclose(nothing_dropped["renormalised"], nothing_dropped["pip"], atol=0.05)


def test_crossings_count_changes_of_side():
    analysis = begin().replay(DATA, every=2)
    for (_, term), counts in analysis.crossings.iterrows():
        for name, path in analysis.trajectory.xs(term, level="term")[counts.index].items():
            sides = path[~np.isclose(path, 0.5)].to_numpy() > 0.5
            assert counts[name] == (sides[1:] != sides[:-1]).sum()
    assert analysis.crossings.to_numpy().any()
    assert len(analysis.plot().axes) == 3


@pytest.mark.parametrize(
    "options", [{}, {"confidence_set": "arnold-ly", "force": {"outcome": "x4"}}], ids=str
)
@pytest.mark.parametrize("pause", [10, 40])
def test_saving_and_resuming_changes_nothing_and_redoes_no_look(
    tmp_path, monkeypatch, options, pause
):
    whole = begin(**options).replay(HOLED, every=10)
    begin(**options).replay(HOLED[:pause], every=10).save(tmp_path / "state.nc")
    looked, look = [], History.look
    monkeypatch.setattr(History, "look", lambda self: looked.append(self.n_rows) or look(self))
    resumed = hb.load(tmp_path / "state.nc")
    for start in range(pause, 60, 10):
        resumed = resumed.update(HOLED[start : start + 10])
    assert looked == list(range(pause + 10, 61, 10))
    pd.testing.assert_frame_equal(resumed.trajectory, whole.trajectory, check_exact=True)
    pd.testing.assert_frame_equal(resumed.confidence_set, whole.confidence_set)


def test_an_update_leaves_the_old_analysis_as_it_was_and_a_bad_batch_loses_nothing():
    empty = begin()
    first = empty.update(DATA[:30])
    with pytest.raises(hb.InputError, match=r"no look yet.*Keep what update\(\) returns"):
        empty.inclusion  # noqa: B018
    with pytest.raises(hb.InputError, match="new rows have no column 'x2'"):
        first.update(DATA[30:].drop(columns="x2"))
    with pytest.raises(
        hb.InputError, match=r"first 60 rows.*'x2' is infinite or undefined in 30 rows"
    ):
        first.update(DATA[30:].assign(x2=np.inf))
    assert first.update(DATA[30:].assign(extra=1)).looks.index.tolist() == [30, 60]
    assert first.looks.index.tolist() == [30]
    pd.testing.assert_series_equal(first.result.inclusion["pip"], first.inclusion["pip"])


def test_late_levels_and_late_variation_keep_the_true_model():
    rng = np.random.default_rng(0)
    late = np.arange(200) >= 40
    data = pd.DataFrame(
        {
            "g": np.where(late & (rng.random(200) < 0.3), "c", rng.choice(["a", "b"], 200)),
            "d": late * rng.integers(2, size=200),
            "x": rng.normal(size=200),
        }
    )
    data["y"] = (
        3 * (data["g"] == "c") + 2 * (data["g"] == "b") + 2 * data["d"] + rng.normal(size=200)
    )
    analysis = begin().replay(data, every=30)
    assert analysis.certain_terms == ("g", "d")
    assert analysis.looks["set_rows"].iloc[-1] == (data["g"] != "c").sum()


def test_ctrl_c_returns_the_looks_so_far(monkeypatch):
    look = History.look

    def interrupted(self):
        if self.n_rows == 40:
            raise KeyboardInterrupt
        look(self)

    monkeypatch.setattr(History, "look", interrupted)
    with pytest.warns(hb.SearchWarning, match="interrupted after 30 of 60"):
        assert begin().replay(DATA, every=10).n_rows == 30


def test_a_heckman_model_gets_trajectories_and_no_set():
    analysis = hb.SequentialBVS("y ~ x1 + x4", "s ~ x3 + x5", random_seed=0).replay(
        REGIONS, every=100
    )
    alone = hb.HeckmanBVS("y ~ x1 + x4", "s ~ x3 + x5", REGIONS[:200]).search().inclusion
    pd.testing.assert_frame_equal(analysis.trajectory.loc[200], alone[["pip", "mcse"]])
    assert len(analysis.plot().axes) == 2
    with pytest.raises(hb.InputError, match="No confidence set is known"):
        hb.SequentialBVS("y ~ x1", "s ~ x3", confidence_set="e-process")


def test_too_many_models_for_a_set_are_refused():
    with pytest.raises(hb.InputError, match="over 65,536"):
        begin().update(linear_design(0, 50, 17))


def test_the_commands_give_the_librarys_results(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("all", HOLED), ("early", HOLED[:40]), ("late", HOLED[40:])):
        rows.round(6).to_csv(f"{name}.csv", index=False)
    data = pd.read_csv("all.csv").dropna(how="all")

    def run(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    model = hb.LinearBVS("y~.", data, auxiliary="x4", prior=hb.PopulationGPrior(2, True))
    printed = run(
        "linear all.csv --outcome y~. --auxiliary x4 --prior mixture --g 2 --seed 1 --save r.nc"
    )
    assert printed.out == f"{model.search(random_seed=1)}\n"
    assert "sigma" in run("coefficients r.nc").out
    assert (
        "effective"
        in run("linear all.csv --outcome y~. --estimator average --imputations 20", 3).err
    )

    run("sequential early.csv --outcome y~. --every 10 --seed 1 --save state.nc")
    paths = run(
        "sequential late.csv --resume state.nc --every 10 --save state.nc --plot p.png --format csv"
    )
    table = pd.read_csv(io.StringIO(paths.out), index_col=[0, 1, 2])
    pd.testing.assert_frame_equal(table, begin().replay(data, every=10).trajectory)
    assert json.loads(run("sequential all.csv --outcome y~. --format json").out)[
        "certain_terms"
    ] == ["x1"]
    assert (
        "--alpha cannot change" in run("sequential late.csv --resume state.nc --alpha 0.2", 2).err
    )
    assert "not a sequential" in run("sequential late.csv --resume r.nc", 2).err


def test_rows_that_were_added_before_are_refused(tmp_path):
    table = hb.simulate(n=200, p=5, random_seed=1).dropna().drop(columns="s")
    hb.SequentialBVS("y ~ .").update(table[:40]).update(table[40:60]).save(tmp_path / "state.nc")
    analysis = hb.load(tmp_path / "state.nc")
    for rows, count in (
        (table[40:60], 20),
        (table[:40], 40),
        (table[:90], 60),
        (table[50:90], 10),
        (table[:90].sample(frac=1, random_state=0), 60),
        (table[10:30].sort_values("y"), 20),
    ):
        for add in (analysis.update, analysis.replay):
            with pytest.raises(hb.InputError, match=f"{count} of these .* would count twice"):
                add(rows)


@given(st.integers(0, 10_000), st.integers(2, 9), st.integers(1, 30), st.booleans())
def test_rows_that_are_alike_by_chance_are_accepted(seed, values, batch, is_sorted):
    table = pd.DataFrame(np.random.default_rng(seed).integers(values, size=(200, 3)))
    table = table.sort_values([0, 1, 2]) if is_sorted else table
    analysis = hb.SequentialBVS("`0` ~ .", start=1000)
    for start in range(0, 200, batch):
        analysis = analysis.update(table[start : start + batch])
    assert analysis.n_rows == 200
