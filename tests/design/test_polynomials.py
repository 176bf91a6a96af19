"""Powers, nearly collinear columns and empty cells: the parametrisation never shows."""

import numpy as np
import pandas as pd
import pytest
from conftest import trap, with_outcome
from hypothesis import given
from hypothesis import strategies as st

import pymc_heckbvs as hb

SELECTION = "s ~ x1 + z"


def curved_in_year(seed=0, curvature=0.01):
    rng, table = trap(seed)
    table = table.assign(year=rng.integers(1990, 2021, 500), g=rng.choice(list("ab"), 500))
    return with_outcome(table, 0.5 * table["x1"] + curvature * (table["year"] - 2005) ** 2)


SLIGHT = curved_in_year(curvature=0.002)
POLYNOMIALS = [
    "{0} + I({0}**2)",
    "I({0}**3) + I({0} * {0} / 100) + {0}",
    "{0} + np.square({0}) + np.power({0}, 3) + I({0}**4)",
    "g * ({0} + I({0}**2))",
    "{0} + x2 + I({0} * x2)",
]


@given(st.sampled_from(POLYNOMIALS), st.floats(-3000, 1000), st.sampled_from(["mom", "g"]))
def test_a_polynomials_origin_moves_no_probability(terms, shift, prior):
    table = SLIGHT.assign(moved=SLIGHT["year"] + shift, centred=SLIGHT["year"] - 2005)
    moved, centred = (
        hb.HeckmanBVS(f"y ~ {terms.format(name)}", SELECTION, table, prior=prior).search()
        for name in ("moved", "centred")
    )
    np.testing.assert_allclose(moved.inclusion["pip"], centred.inclusion["pip"], atol=1e-5)


@pytest.mark.parametrize(
    "terms",
    [
        "I(year - 40) + I((year - 40)**2)",
        "year + I((year - year.mean())^2)",
        "center(year) + I(scale(year)**2)",
        "I(year**2) + year",
    ],
)
def test_every_spelling_of_a_square_is_one_model(terms):
    plain, other = (
        hb.HeckmanBVS(f"y ~ {own}", SELECTION, SLIGHT).search()
        for own in ("year + I(year**2)", terms)
    )
    assert 0.05 < plain.inclusion["pip"].iloc[1] < 0.999
    np.testing.assert_allclose(other.inclusion, plain.inclusion, atol=1e-6)
    assert {len(terms) for terms in other.models["outcome"]} == {0, 1, 2}
    assert len(set(other.models["outcome"])) == 3


def test_a_power_needs_the_lower_ones_and_nothing_else():
    model = hb.LinearBVS("y ~ log(year) + I(np.log(year)**2) + year + I(x1**2) + I(x1**0)", SLIGHT)
    with pytest.raises(hb.InputError, match=r"needs its margin 'log\(year\)'"):
        model.submodel(["I(np.log(year)**2)"])
    assert model.submodel(["I(np.log(year)**2)", "log(year)", "I(x1**2)"]).outcome


@pytest.mark.parametrize("square", ["I(year ** 2)", "made"])
def test_a_square_of_the_year_is_found_and_estimated(square):
    table = curved_in_year().assign(made=lambda d: d["year"] ** 2)
    result = hb.HeckmanBVS(f"y ~ x1 + year + {square}", SELECTION, table).search()
    key, exact = ("outcome", square), result.model.full_model.mle().table
    assert exact.loc[key, "estimate"] == pytest.approx(0.01, abs=0.002)
    assert result.coefficients().loc[key, "mean"] == pytest.approx(
        exact.loc[key, "estimate"], abs=0.2 * exact.loc[key, "se"]
    )
    new = pd.DataFrame({"x1": 0.0, "year": [1990, 2005, 2020]}).assign(
        made=lambda d: d["year"] ** 2
    )
    np.testing.assert_allclose(result.predict(new)["mean"], [2.25, 0, 2.25], atol=0.35)


@pytest.mark.parametrize("kind", ["Heckman", "linear", "blanks"])
def test_nearly_collinear_columns_get_weak_priors_too(kind):
    table = curved_in_year().assign(square=lambda d: d["year"] ** 2 + d["x3"])
    outcome = "y ~ x1 + x2 + year + square"
    exact = hb.HeckmanBVS(outcome, SELECTION, table).full_model.mle().table.loc["outcome", "square"]
    if kind == "blanks":
        table = table.assign(x2=table["x2"].mask(table.index % 10 == 0))
    model = (
        hb.LinearBVS(outcome, table)
        if kind == "linear"
        else hb.HeckmanBVS(outcome, SELECTION, table)
    )
    ours = model.full_model.coefficients().loc["outcome", "square"]
    name, se = ("ols", exact["ols_se"]) if kind == "linear" else ("estimate", exact["se"])
    assert ours["mean"] == pytest.approx(exact[name], abs=0.2 * se)
    assert ours["sd"] == pytest.approx(se, rel=0.1)
    assert model.full_model.coefficients(prior="paper").loc[("outcome", "square"), "mean"] < 0.002


def empty_cell():
    """No row has a = r with b = v."""
    rng, table = trap(0, 400)
    table["a"] = rng.choice(list("pqr"), 400)
    table["b"] = np.where(table["a"] == "r", "u", rng.choice(list("uv"), 400))
    return with_outcome(table, 0.5 * table["x1"] + 2 * ((table["a"] == "q") & (table["b"] == "v")))


@pytest.mark.parametrize("levels", ["pqr", "qpr", "rpq"])
@pytest.mark.parametrize("other", ["uv", "vu"])
def test_an_empty_cell_is_refused_by_name_and_the_rest_stays(levels, other, tmp_path):
    table = empty_cell()
    types = {"a": pd.CategoricalDtype(list(levels)), "b": pd.CategoricalDtype(list(other))}
    result = hb.HeckmanBVS("y ~ x1 + a * b", SELECTION, table.astype(types)).search(random_seed=1)
    assert "no fitted row has a = r with b = v" in result.notes[0]
    with pytest.warns(hb.EstimateWarning, match="'a:b' cannot be estimated .* a = r and b = v"):
        effects = result.marginal_effects(kind="unconditional")["mean"]
    assert effects.isna().tolist() == [v == "b" or "r" in change for v, change in effects.index]
    if levels[0] != "r":
        share, sign = (table["b"] == "v").mean(), 1 if levels[0] == "p" else -1
        assert sign * effects["a"].iloc[0] == pytest.approx(2 * share, abs=0.3)
    with pytest.raises(hb.InputError, match="cannot be estimated for row 1, where a = r and b = v"):
        result.predict(table[:1].assign(a="r", b="v"))

    cells = hb.HeckmanBVS("y ~ x1 + C(a + b)", SELECTION, table).full_model.predict()
    predicted = result.model.full_model.predict()
    assert (abs(predicted["mean"] - cells["mean"]) < 0.1 * cells["sd"]).all()
    assert len(result.marginal_effects(table[table["a"] != "r"][:9].assign(a="p"), "probability"))
    blank = result.coefficients()["mean"].isna()
    assert blank.equals(result.model.full_model.mle().table["estimate"].isna())
    assert blank.any() == (levels[0] == "r" or other[0] == "v")
    assert not blank["outcome", "x1"]


def test_the_report_names_an_empty_cell(tmp_path):
    table = empty_cell().astype({"a": pd.CategoricalDtype(list("rpq"))})
    result = hb.HeckmanBVS("y ~ x1 + a * b", SELECTION, table).search(random_seed=1)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no fitted row has a = r with b = v" in page
    assert "This is left out" not in page
    assert "nan" not in hb.to_latex(result.table())


def test_a_level_with_one_row_has_no_slope():
    table = SLIGHT.assign(g=SLIGHT["g"].mask(SLIGHT.index == SLIGHT["s"].idxmax(), "c"))
    model = hb.HeckmanBVS("y ~ x1 + x2 * g", SELECTION, table).full_model
    with pytest.warns(hb.EstimateWarning):
        effects = model.marginal_effects()["mean"]
    assert effects[effects.isna()].index.tolist() == [("x2", "slope"), ("g", "c vs a")]
    assert model.predict().notna().all(axis=None)


def test_a_basis_that_spans_the_intercept_is_estimable_everywhere():
    model = hb.HeckmanBVS("y ~ cr(x2, df=5)", SELECTION, SLIGHT).full_model
    assert model.model.notes == ()
    for table in (model.coefficients(), model.marginal_effects(), model.predict()):
        assert table.notna().all(axis=None)
