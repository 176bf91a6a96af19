"""What was done to the data, and what is odd about it, is said on the result."""

import html

import numpy as np
import pandas as pd
import pytest
from conftest import REGIONS as BASE
from conftest import build, dataset_model, xs
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import pymc_heckbvs as hb
from pymc_heckbvs.estimates.rho_shape import describe_rho

SEEN, UNSEEN = (np.flatnonzero(BASE["s"] == s) for s in (1, 0))
LOST = sorted([*SEEN[:4], *UNSEEN[:2]])


@pytest.fixture(scope="module")
def holed():
    table = BASE.astype({"s": float}).assign(village=np.arange(len(BASE)) % 20)
    for column, rows in (
        ("y", SEEN[:3]),
        ("x4", SEEN[2:4]),
        ("s", UNSEEN[:1]),
        ("x5", UNSEEN[1:2]),
    ):
        table.loc[rows, column] = np.nan
    table.loc[UNSEEN[5], "x4"] = np.nan  # which is not needed
    return table.set_axis([f"p{k}" for k in table.index])


def search(table, **options):
    return build(table, ["x4", "region"], xs(3, 5), **options).search(random_seed=0)


def test_dropping_gives_the_complete_rows_answer_and_is_recorded(holed, tmp_path):
    result, complete = search(holed, missing="drop"), search(holed.drop(holed.index[LOST]))
    result.save(tmp_path / "result.nc")
    for own in (result, hb.load(tmp_path / "result.nc")):
        pd.testing.assert_frame_equal(own.inclusion, complete.inclusion)
        pd.testing.assert_frame_equal(
            own.predict(kind="probability"), complete.predict(kind="probability")
        )
        dropped = own.preparation.dropped
        assert (own.preparation.n_rows, own.preparation.n_selected) == (294, len(SEEN) - 4)
        assert dropped["row"].tolist() == [row + 1 for row in LOST]
        assert dropped.loc[f"p{SEEN[2]}", "blank"] == ("y", "x4")
        assert "6 more were dropped" in str(own)
        assert own.notes[0].startswith("6 of 300 rows were dropped for blanks: 'y' in 3, 'x4' in 2")
    for cluster in ("village", holed["village"], holed["village"].to_numpy()):
        pd.testing.assert_frame_equal(
            result.model.full_model.mle(cluster=cluster).table,
            complete.model.full_model.mle(cluster="village").table,
        )


def test_after_dropping_errors_still_count_the_users_rows(holed):
    with pytest.raises(hb.InputError, match="'x3' is infinite or undefined in row 100"):
        search(holed.assign(x3=holed["x3"].mask(holed.index == "p99", np.inf)), missing="drop")
    with pytest.raises(hb.InputError, match="Every complete row is selected"):
        search(BASE.assign(s=BASE["s"].where(BASE["s"] == 1)), missing="drop")
    with pytest.raises(hb.InputError, match="No row is complete: the selection indicator 's'"):
        search(BASE.assign(s=np.nan), missing="drop")


def test_the_report_says_what_was_done_to_the_data(holed, tmp_path):
    table = holed.assign(twice=2 * holed["x4"], rare=(holed["s"] == 1) & (holed["x1"] > 1.5))
    model = build(table, ["x4", "twice", "region"], ["x5", "rare"], missing="drop")
    model.search(random_seed=0).report(tmp_path / "report.html")
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    for phrase in (
        f"6, at positions {LOST[0] + 1}, ",
        "levels 'north', 'south', 'west'; reference 'north'",
        "'x4', 'twice' are collinear on the selected rows",
        "'rare' separates",
    ):
        assert phrase in page


def test_each_kind_of_term_is_described():
    table = BASE.assign(
        s=BASE["s"].map({1: "yes", 0: "no"}), old=BASE["x2"] > 0, code=[1, 2, 3] * 100
    )
    outcome = ["x1 * region", "bs(x3, df=4)", "C(code, Treatment(2))"]
    coding = build(table, outcome, ["old"]).preparation.coding
    kinds = ["outcome", "number", "factor", "basis", "factor", "interaction", "indicator", "0/1"]
    assert coding["kind"].tolist() == kinds
    assert coding["columns"].tolist() == [1, 1, 2, 4, 2, 2, 1, 1]
    details, x1 = coding["detail"].tolist(), BASE["x1"][SEEN]
    assert details[1].startswith(f"mean {x1.mean():.4g}, sd {x1.std():.4g}")
    assert details[4] == "levels '1', '2', '3'; reference '2'"
    assert details[6:] == ["selected where it is yes", f"1 in {table['old'].sum()} of 300 rows"]


@given(st.integers(0, 10_000), st.integers(2, 4))
def test_a_term_is_said_to_separate_when_a_linear_programme_finds_that_it_does(seed, levels):
    rng = np.random.default_rng(seed)
    s = rng.permutation([1] * 6 + [0] * 4)
    x = rng.integers(levels, size=10) + s * rng.integers(-3, 4)
    table = pd.DataFrame({"y": rng.normal(size=10), "s": s, "x": x})
    for term, columns in (("x", np.c_[np.ones(10), x]), ("C(x)", x[:, None] == np.unique(x))):
        signed = (2 * s - 1)[:, None] * columns
        best = linprog(-signed.sum(axis=0), -signed, np.zeros(10), bounds=(-1, 1))
        notes = " ".join(build(table, [], [term]).notes)
        assert ("separates" in notes) == (best.fun < -1e-9)


def test_a_cut_off_on_a_score_is_named_though_no_term_separates_alone():
    table = BASE.assign(s=BASE["x1"] + BASE["x2"] > 0, y=BASE["x3"] + BASE["x4"])
    result = build(table, xs(3), xs(1, 2)).search(random_seed=0)
    assert result.model.notes == ()
    assert "'x1', 'x2' separate" in result.preparation.notes[0]
    assert "the prior drives its size" in result.notes[0]


def test_collinearity_on_the_selected_rows_alone_affects_one_equation():
    table = BASE.assign(twin=BASE["x4"].where(BASE["s"] == 1, BASE["x1"]))
    result = build(table, ["x4", "twin"], ["x4", "twin"]).search()
    assert [note for note in result.notes if "collinear" in note] == [
        "The outcome terms 'x4', 'twin' are collinear on the selected rows; singular models get "
        "probability 0."
    ]
    assert {("x4", "twin")} == set(result.models["selection"]) - {(), ("x4",), ("twin",)}
    assert ("x4", "twin") not in set(result.models["outcome"])


def test_a_missing_exclusion_restriction_is_in_the_summary():
    shared = build(BASE, xs(2, 3, 4, 5), xs(2, 3, 4, 5, 6)).search()
    chance = shared.exclusion_restrictions().at_least_one
    assert chance < 0.9
    assert f"(an exclusion restriction) is {chance:.2f}. Candidates: x6" in shared.notes[-1]
    assert "exclusion" not in str(build(BASE, xs(4), xs(4, 5)).search())


def test_rho_near_one_on_mroz_is_stated(rand_result):
    result = dataset_model("mroz.csv").search(random_seed=0)
    assert "rho piles up near 1" in " ".join(str(result).split())
    assert "rho piles up near 1" in repr(result.selection_bias())
    assert not any("rho" in note for note in rand_result.notes)


def test_two_modes_of_rho_are_stated_with_their_masses():
    rng = np.random.default_rng(0)
    z = np.r_[rng.normal(-0.5, 0.15, 3000), rng.normal(1.5, 0.3, 1000)]
    assert "2 modes, near -0.46 (probability 0.75) and 0.89 (probability 0.25)" in describe_rho(
        z, np.ones(4000)
    )
    for spread in (0.05, 1.0):
        assert describe_rho(rng.normal(0.3, spread, 4000), np.ones(4000)) == ""


def test_without_an_exclusion_restriction_a_search_can_find_two_modes():
    found = [
        note
        for seed in range(12)
        for note in build(hb.simulate(n=150, rho=0.9, random_seed=seed), xs(5), xs(5), prior="g")
        .search()
        .notes
        if "2 modes" in note
    ]
    assert found
