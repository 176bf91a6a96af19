"""Codes for a blank are refused by name, and real values that resemble them are not."""

import numpy as np
import pytest
from conftest import REGIONS as BASE
from conftest import build, load, xs

import pymc_heckbvs as hb

RNG = np.random.default_rng(0)
SIX = BASE.index.isin(BASE.index[BASE["s"] == 1][:6])
KIDS, AGE = RNG.integers(4, size=300), RNG.integers(18, 70, 300)
PAY, PROFIT = np.exp(10 + BASE["x1"]).round(), (5000 * BASE["x1"]).round()
CODED = {
    "-999": np.where(SIX, -999, BASE["x1"]),
    "-9": np.where(SIX, -9, KIDS),
    "99.9": np.where(SIX, 99.9, 25 + 3 * BASE["x1"]).astype("float32"),
    "99": np.where(SIX, 99, KIDS),
    "-99": np.where(SIX, -99, PAY),
    "-9999": np.where(SIX, -9999, PROFIT),
    "999": np.where(SIX, 999, np.where(BASE.index > 295, 998, AGE)),
    "-8": np.where(SIX, -8, np.where(BASE.index > 295, 9999, AGE)),
}
REAL = {
    "scores": np.arange(300) % 100,
    "event time": np.arange(300) % 15 - 9,
    "a contrast": RNG.choice([-3, 0, 1], 300),
    "experience": np.arange(300) % 40 - 1,
    "prices": RNG.choice([49, 79, 99, 149, 199], 300),
    "years": RNG.choice([96, 97, 98, 99], 300),
    "an outlier": np.where(SIX, 1234, KIDS),
}


@pytest.mark.parametrize("code", CODED)
@pytest.mark.parametrize("term", ["v", "I(v / 2)"])
def test_a_code_in_a_covariate_is_refused_until_called_real(code, term):
    table = BASE.assign(v=CODED[code])
    with pytest.raises(hb.InputError, match=rf"'v' holds {code} in 6 rows.*real=\[{code}\]"):
        build(table, xs(2), [term])
    assert build(table, xs(2), [term], real=[float(code), 998, 9999]).n_rows == 300


@pytest.mark.parametrize("values", REAL.values(), ids=REAL)
def test_real_values_are_accepted(values):
    assert build(BASE.assign(v=values), ["v"], ["v"]).n_rows == 300


def test_a_code_among_the_outcomes_is_refused_beside_an_indicator():
    table = BASE.assign(y=BASE["y"].mask(SIX, -999))
    for make in (lambda: build(table, xs(1), xs(2)), lambda: hb.LinearBVS("y ~ x1", table)):
        with pytest.raises(hb.InputError, match="'y' holds -999 in 6 rows"):
            make()


def test_a_code_is_harmless_where_it_is_unread_named_or_a_level():
    table = BASE.assign(v=CODED["-9"], unread=BASE["x1"].where(BASE["s"] == 1, -999))
    assert build(table, ["unread", "C(v)"], ["np.where(v == -9, 0, v)"]).n_rows == 300
    assert build(table.fillna({"y": -999}), xs(1), ["I(lag(y).fillna(0))"]).n_rows == 300
    with pytest.raises(hb.InputError, match="'unread' holds -999"):  # it would move the knots
        build(table, ["bs(unread, df=5)"], xs(1))


def test_a_later_batch_can_call_a_value_real(tmp_path):
    table = BASE.dropna().assign(v=lambda d: np.where(np.arange(len(d)) == 50, 99, d["x2"]))
    analysis = hb.SequentialBVS("y ~ x1 + v").update(table[:40])
    with pytest.raises(hb.InputError, match="'v' holds 99 in row 51"):
        analysis.update(table[40:60])
    analysis.update(table[40:60], real=99).save(tmp_path / "state.nc")
    assert hb.load(tmp_path / "state.nc").update(table[60:80]).n_rows == 80


@pytest.mark.parametrize("name", ["rand", "mroz", "ambulatory", "nhanes", "ozone_incomplete"])
def test_no_column_of_the_public_data_is_mistaken_for_coded(name):
    table = load(f"{name}.csv").select_dtypes("number")
    table = table.assign(noise=np.random.default_rng(0).standard_normal(len(table)))
    for column in table.columns[:-1].drop("income" if name == "nhanes" else []):  # 99: don't know
        assert hb.LinearBVS(f"noise ~ `{column}`", table, missing="drop").terms
