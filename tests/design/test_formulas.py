"""A term means what the column would mean that a user made beforehand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import trap, with_outcome
from formulaic import model_matrix
from hypothesis import given
from hypothesis import strategies as st

import pymc_heckbvs as hb


def make_table():
    rng, table = trap(1, 300)
    table = table.assign(
        firm=rng.integers(30, size=300),
        g=rng.choice(list("abc"), 300),
        h=rng.choice(["u", "(v)"], 300),
        a=rng.random(300) < 0.5,
        b=rng.random(300) < 0.5,
        hours=rng.integers(1, 60, 300).astype("int8"),
        weeks=rng.integers(1, 52, 300).astype("int8"),
        bmi=rng.choice([21.3, 25.3, 29.3, 25.1], 300).astype("float32"),
        holed=np.exp(table["x3"]).mask(rng.random(300) < 0.1),
    )
    return with_outcome(table, table["x1"] + table["x2"])


T = make_table()
SEEN = T["s"] == 1
MEAN_BY_FIRM = T["x2"].groupby(T["firm"]).transform("mean")
WIDE = T["hours"].astype(int) * T["weeks"].astype(int)


def fit(outcome, table=T, selection="s ~ x1 + z", **options):
    return hb.HeckmanBVS(outcome, selection, table, **options).full_model


def estimates(*arguments, **options):
    return fit(*arguments, **options).two_step().table["estimate"].to_numpy()


MADE = {
    "I(x2.groupby(firm).transform('mean'))": MEAN_BY_FIRM,
    "I(x2 > x2.groupby(firm).transform('mean'))": T["x2"] > MEAN_BY_FIRM,
    "x2.rank()": T["x2"].rank(),
    "np.cumsum(x2)": T["x2"].cumsum(),
    "lag(x2)": T["x2"].shift(),
    "I(lag(x2, 2) > 0)": (T["x2"] > 0).astype(float).shift(2),
    "center(x1)": T["x1"] - T["x1"].mean(),
    "scale(holed)": (T["holed"] - T["holed"].mean()) / T["holed"].std(),
    "I(x1 > x1.median())": T["x1"] > T["x1"].median(),
    "I(holed + x1 / x1.max())": T["holed"] + T["x1"] / T["x1"].max(),
    "I(a + b)": T["a"].astype(int) + T["b"],
    "I(a - b)": T["a"].astype(int) - T["b"],
    "I(-a)": -T["a"].astype(int),
    "I((x1 > 0) + (x2 > 0))": (T["x1"] > 0).astype(int) + (T["x2"] > 0),
    "np.add(a, b)": T["a"].astype(int) + T["b"],
    "np.exp(a)": np.exp(T["a"].astype(float)),
    "I(a & ~b)": T["a"] & ~T["b"],
    "I(-1 < x2 < 1 and not a)": T["x2"].between(-1, 1) & ~T["a"],
    "I(hours * weeks)": WIDE,
    "I(bmi >= 25.3)": T["bmi"] > 25.2,
    "exp10(x2 / 4)": 10 ** (T["x2"] / 4),
    "I(x2^2 / 100)": T["x2"] ** 2 / 100,
    "sqrt(hours)": np.sqrt(T["hours"].astype(float)),
    "ifelse(x2 > 0, x2, 0)": T["x2"].clip(0),
    "factor(firm % 3)": (T["firm"] % 3).astype("category"),
    "np.where(x2 > 0, 'high', 'low')": np.where(T["x2"] > 0, "high", "low"),
    "I(g.map({'a': 1, 'b': 2, 'c': 4}))": T["g"].map({"a": 1, "b": 2, "c": 4}),
    "C(g + h)": T["g"] + T["h"],
    "I(h == '(v)')": T["h"] == "(v)",
    "I(x2.apply(lambda x1: max(x1, 0)))": T["x2"].clip(0),
    "I(holed.fillna(0))": T["holed"].fillna(0),
    "I(holed.isna())": T["holed"].isna(),
    "np.where(holed.isna(), 1, holed)": T["holed"].fillna(1),
    "I(holed.ffill())": T["holed"].ffill(),
}


@pytest.mark.parametrize("term", MADE)
def test_a_term_is_the_column_made_beforehand(term):
    np.testing.assert_allclose(
        estimates(f"y ~ x3 + {term}", missing="drop"),
        estimates("y ~ x3 + made", T.assign(made=MADE[term]), missing="drop"),
        rtol=1e-8,
    )


def test_the_blanks_of_a_lag_are_integrated_out_as_a_columns_are(tmp_path):
    table = T.assign(made=T["holed"].shift())
    lagged, made = (
        hb.LinearBVS(f"y ~ x1 + {term}", table).search(random_seed=1)
        for term in ("lag(holed)", "made")
    )
    lagged.save(tmp_path / "result.nc")
    np.testing.assert_allclose(hb.load(tmp_path / "result.nc").coefficients(), made.coefficients())
    assert lagged.preparation.integrated == {"lag(holed)": table["made"].isna().sum()}


def test_a_filled_blank_is_filled_alike_in_new_rows():
    model = fit("y ~ x1 + I(holed.fillna(holed.mean()))")
    rows = T[T["holed"].isna()].head(3)
    pd.testing.assert_frame_equal(model.predict(rows), model.predict().loc[rows.index])


def test_the_outcome_and_the_indicator_are_such_columns_too():
    made = T.assign(y=T["y"] - MEAN_BY_FIRM, hours=T["hours"].where(SEEN, 0))
    np.testing.assert_allclose(
        estimates(
            "I(y - x2.groupby(firm).transform('mean')) ~ x1",
            made.assign(y=T["y"]),
            "I(hours * weeks > 0) ~ x1 + z",
        ),
        estimates("y ~ x1", made),
    )
    assert hb.LinearBVS("I(y.fillna(0)) ~ x1", T).n_selected == len(T)


@pytest.mark.parametrize("filler", [0.0, "."])
def test_no_term_reads_the_outcome_of_an_unselected_row(filler):
    formula = "I(y - y.groupby(g).transform('mean')) ~ x1 + I(lag(y).fillna(0))"
    filled = T.assign(y=T["y"].astype(type(filler)).where(SEEN, filler))
    np.testing.assert_allclose(estimates(formula, filled), estimates(formula))


def test_an_indicator_may_ask_about_dates_and_bits():
    table = T.assign(day=pd.to_datetime(T["s"].where(SEEN), unit="D"), bits=np.int8(1 + 4 * T["s"]))
    for rule in ("I(day.notna())", "I(bits & 4 > 0)"):
        assert fit("y ~ x1", table, f"{rule} ~ z").model.n_selected == SEEN.sum()


def test_what_is_undefined_on_unselected_rows_spoils_no_transform():
    table = T.assign(pay=np.exp(T["x2"]).where(SEEN, 0), made=T["x2"] - T["x2"][SEEN].mean())
    np.testing.assert_allclose(
        estimates("y ~ center(np.log(pay))", table), estimates("y ~ made", table)
    )
    with pytest.raises(hb.InputError, match=r"infinite or undefined in .* where pay = 0"):
        fit("y ~ x1", table, "s ~ bs(np.log(pay), df=4)")


@pytest.mark.parametrize("basis", ["bs({}, df=8)", "cr({}, df=4)", "poly({}, 3)"])
def test_each_basis_has_its_own_state(basis):
    table = T.assign(**{"a b": T["x2"], "a.b": 50 + T["x3"] ** 3})
    names = [basis.format(name) for name in ("`a b`", "`a.b`")]
    made = np.hstack([model_matrix(f"{name} - 1", table) for name in names])
    x = np.c_[np.ones(300), made][SEEN]
    predicted = hb.LinearBVS(f"y ~ {' + '.join(names)}", table).full_model.predict()
    exact = x @ np.linalg.lstsq(x, T["y"][SEEN])[0]
    assert (abs(predicted["mean"][SEEN] - exact) < 0.1 * predicted["sd"][SEEN]).all()


NAMES = ["1", "0", "class", "lambda", "I", "C", "np", "scale", "rho", "open", "a b", "a b c"]
NAMES += ["fam.inc", "µg", "m²", "2020pay", "x + 1", "log(x)", "a:b", "it's", "50%", "."]


@given(st.permutations(NAMES))
def test_any_name_works_under_a_dot_and_in_backticks(names):
    first, second, third = names[:3]
    table = T[["y", "s", "x1", "x2", "g", "z"]]
    renamed = table.rename(columns={"x1": first, "x2": second, "g": third})
    outcome = "y ~ . - `{2}` + C(`{2}`) + np.exp(`{0}` - scale(`{1}`)) + I(`{1}`**2)"
    selection = "s ~ z + `{0}`"
    np.testing.assert_allclose(
        estimates(outcome.format(*names), renamed, selection.format(*names)),
        estimates(outcome.format("x1", "x2", "g"), table, selection.format("x1")),
    )


@pytest.mark.parametrize("name", ["yield", "lambda", "I", "np", "scale", "fam.inc", "µg", "open"])
def test_a_word_needs_no_backticks(name, tmp_path):
    formula = "y ~ np.exp({0}) + I(scale({0}.fillna(0)))"
    model = fit(formula.format(name), T.rename(columns={"x2": name}))
    model.model.search().save(tmp_path / "result.nc")
    loaded = hb.load(tmp_path / "result.nc").model.full_model
    np.testing.assert_allclose(loaded.two_step().table["estimate"], estimates(formula.format("x2")))


def test_the_columns_of_an_array_are_all_terms():
    table = pd.DataFrame(T[["x1", "x2", "x3"]].to_numpy()).assign(y=T["y"])
    assert [name for _, name in hb.LinearBVS("y ~ .", table).terms] == ["0", "1", "2"]


def test_a_variable_named_like_a_parameter_has_a_row_of_its_own():
    table = fit("y ~ rho + `lambda`", T.rename(columns={"x2": "rho", "x3": "lambda"})).table()
    assert table.index.is_unique
    assert {"rho (variable)", "lambda (variable)", "rho", "lambda"} <= set(table.index)


def test_terms_are_found_as_they_were_typed():
    model = hb.HeckmanBVS("y ~ x2 + I(x2^2)", "s ~ z", T, force="I(x2^2)")
    assert model.describe()["Forced"] == "x2 (outcome), I(x2 ** 2) (outcome)"


def test_a_model_with_any_code_can_be_sent_to_a_cluster():
    model = fit("y ~ bs(x1, df=4) + I(x2.apply(lambda v: v**3) - x2.mean()) + C(g)")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(), model.predict())


REFUSED = {
    "C(g, levels=['a', 'b'])": "does not list the level 'c', which is in",
    "C(g.map({'a': 1, 'b': 2}))": "gives no level in",
    f"I({' + '.join(['x1'] * 400)})": "nested operations; the limit is 200",
    f"I({' + '.join(['x1'] * 40_000)})": "too long|nested operations",
    f"I({'(' * 500}x1{')' * 500})": "too many nested parentheses",
    "bs(x1, df=2*1600)": r"the limit is 3,000. bs\(x1, df=2 \* 1600\) alone has 3,200",
    "I(2 * poly(x1, 10**9))": "the limit is 3,000",
    "I(x1 * 9**9**9)": "Cannot evaluate",
    "I(x1 > 0 & a)": r"each in its own brackets, as in \(a > 0\) & \(b > 0\)",
    "I(x1 ^ x2)": r"For a power, write \*\*",
    "as.factor(g)": r"write C\(x\)",
    "I(g %in% c('a'))": r"write x.isin",
    "i.g": r"write C\(g\)",
    "ns(x1, 3)": r"no function 'ns'. Write cr\(",
    "poly(x1, 2, raw=TRUE)": "For TRUE, write True",
    "tanh(x1)": "Did you mean 'np.tanh'",
    "I(x1.groupby(firm).mean())": "one value for each row",
    "'x1'": "inside backticks",
    "2": "Put a name that is a number inside backticks",
    "x1 ~ x2": "more than one ~",
    "`x1 + 1` + {x1 + 1}": "both a column and a calculation",
    "C(long)": "too many digits",
}


@pytest.mark.parametrize("term", REFUSED, ids=lambda term: term[:30])
def test_what_would_mislead_is_refused(term):
    table = T.assign(**{"x1 + 1": T["x3"], "long": 10**17 + T["firm"]})
    with pytest.raises(hb.InputError, match=REFUSED[term]):
        fit(f"y ~ {term}", table)
