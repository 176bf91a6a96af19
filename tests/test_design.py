import numpy as np
import pandas as pd
import pytest
from conftest import build, xs
from hypothesis import given
from hypothesis import strategies as st

import pymc_heckbvs as hb


def with_region(data):
    return data.assign(
        region=np.array(["north", "south", "west"])[np.digitize(data["x6"], [-0.5, 0.5])]
    )


def score(data, outcome="y ~ x4 + region * x5", selection="s ~ x3 + x5 + region", **options):
    return hb.HeckmanBVS(outcome, selection, data, **options).full_model.log_marginal()


BASE = with_region(hb.simulate(n=300, p=6, random_seed=1))


def test_factors_splines_and_interactions_are_whole_terms():
    model = hb.HeckmanBVS("y ~ region * x1 + bs(x2, df=4)", "s ~ C(region) + I(x1**2)", BASE)
    assert [name for _, name in model.terms] == [
        "region",
        "x1",
        "bs(x2, df=4)",
        "region:x1",
        "C(region)",
        "I(x1 ** 2)",
    ]
    assert model.submodel(["x1:region", "x1", "region"], ["I(x1**2)"]).outcome == (
        "region",
        "x1",
        "region:x1",
    )
    with pytest.raises(hb.InputError, match="'region:x1' needs its margin 'x1'"):
        model.submodel(["region", "region:x1"])


def test_forcing_an_interaction_forces_its_margins_in_that_equation_only():
    inclusion = build(BASE, ["x2 * x6"], xs(5, 6), force={"outcome": "x2:x6"}).search().inclusion
    assert (inclusion.loc["outcome", ["pip", "prior"]] == 1).all(axis=None)
    assert inclusion.loc[("selection", "x6"), "prior"] == pytest.approx(0.5)


def test_a_dot_leaves_out_the_outcome_and_the_indicator(data):
    model = hb.HeckmanBVS("np.exp(y) ~ . - x1", "I(s > 0) ~ .", data)
    assert [name for _, name in model.terms] == xs(2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6)


@pytest.mark.parametrize("prior", ["mom", "g"])
@given(st.integers(0, 1000), st.floats(-8, 8), st.floats(-1000, 1000))
def test_order_units_origins_and_labels_do_not_matter(prior, seed, log_unit, origin):
    labels = dict(
        zip(
            ["north", "south", "west"],
            np.random.default_rng(seed).permutation(list("abc")),
            strict=True,
        )
    )
    unit = 10**log_unit
    changed = BASE.assign(
        x5=-unit * (BASE["x5"] + origin),
        y=unit * (BASE["y"] + origin),
        region=BASE["region"].map(labels),
    )
    changed = changed.sample(frac=1, random_state=seed).iloc[:, ::-1]
    value = score(changed, "y ~ x5 * region + x4", "s ~ region + x5 + x3", prior=prior)
    assert value + BASE["s"].sum() * np.log(unit) == pytest.approx(
        score(BASE, prior=prior), abs=1e-5
    )


@pytest.mark.parametrize(
    ("change", "selection"),
    [
        (lambda d: d.assign(y=d["y"].fillna(-999), x4=d["x4"].where(d["s"] == 1)), "s ~"),
        (lambda d: d.assign(y=d["y"].astype(object).fillna(".")), "s ~"),
        (lambda d: d.assign(s=d["s"] == 1), "s ~"),
        (lambda d: d.assign(s=d["s"].map({1: "Yes", 0: "no"})), "s ~"),
        (lambda d: d.assign(s=d["s"].map({1: "working", 0: "not"})), "I(s == 'working') ~"),
        (lambda d: d.convert_dtypes().set_axis([0] * len(d)), "s ~"),
        (lambda d: d.astype({"region": "category"}), "~"),
        (lambda d: d, ""),
    ],
)
def test_equivalent_tables_give_one_answer_and_are_left_alone(change, selection):
    table = change(BASE)
    before = table.copy(deep=True)
    assert score(table, selection=f"{selection} x3 + x5 + region") == pytest.approx(
        score(BASE), abs=1e-8
    )
    pd.testing.assert_frame_equal(table, before)


def test_a_logarithm_is_taken_on_selected_rows_only():
    spending = BASE.assign(**{"total spent": np.exp(BASE["y"]).fillna(0)})
    logged = score(
        spending,
        "np.log(`total spent`) ~ x4 + region * x5",
        "I(`total spent` > 0) ~ x3 + x5 + region",
    )
    assert logged == pytest.approx(score(BASE), abs=1e-8)


def test_constant_and_collinear_terms_are_named_and_never_drawn_together(data):
    model = build(data.assign(one=1, copy=3 * data["x5"]), ["x4", "x5", "copy", "one"], xs(4, 5))
    assert "'one' adds nothing" in model.notes[0]
    assert "'x5', 'copy' are collinear" in model.notes[1]
    for method in ("enumerate", "gibbs"):
        pip = model.search(method=method, random_seed=0).inclusion.loc["outcome", "pip"]
        assert pip["one"] == 0
        np.testing.assert_allclose(pip[["x5", "copy"]], 0.5, atol=0.04)
    with pytest.raises(hb.InputError, match="forced terms are constant or collinear"):
        build(data.assign(one=1), ["one"], xs(4), force="one").search()


@pytest.mark.parametrize("terms", [[], ["x5"]])
@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_one_term_or_none(data, terms, method):
    result = build(data, terms, []).search(method=method, random_seed=0)
    assert result.median_model.outcome == tuple(terms)
    assert "Most probable models" in str(result)


def first_selected(column, value):
    return lambda d: d.assign(
        **{column: d[column].astype(type(value)).mask(d.index == d["s"].idxmax(), value)}
    )


@pytest.mark.parametrize(
    ("outcome", "selection", "change", "message"),
    [
        (
            "y ~ x1",
            "s ~ x2",
            first_selected("x1", np.nan),
            "outcome covariate 'x1' is blank in row",
        ),
        (
            "y ~ x1",
            "s ~ x2",
            lambda d: d.assign(x2=d["x2"].where(d["s"] == 1)),
            r"'x2' is blank in \d+ rows",
        ),
        (
            "y ~ region",
            "s ~ x2",
            lambda d: d.assign(region=d["region"].shift(5)),
            "'region' is blank",
        ),
        ("y ~ x1", "s ~ x2", first_selected("y", np.nan), "outcome 'y' is blank"),
        ("y ~ x1", "s ~ x2", first_selected("s", np.nan), "indicator 's' is blank"),
        ("y ~ x1", "s ~ x2", first_selected("x2", np.inf), "'x2' is infinite"),
        ("y ~ x1", "s ~ x2", first_selected("x2", "n.a."), "'n.a.', which is not a number"),
        ("y ~ x1", "s ~ x2", first_selected("y", "high"), "'high', which is not a number"),
        ("y ~ np.log(x1)", "s ~ x2", None, r"'np.log\(x1\)' is infinite or undefined"),
        ("y ~ regoin", "s ~ x2", None, "no column 'regoin'. Did you mean 'region'"),
        ("y ~ C(regoin)", "s ~ x2", None, "no column 'regoin'. Did you mean 'region'"),
        ("y ~ x1**2", "s ~ x2", None, r"write I\(x1\*\*2\)"),
        ("y ~ x1 - 1", "s ~ x2", None, "always has an intercept"),
        ("y ~ (x1", "s ~ x2", None, "Cannot read the formula"),
        ("x1 + x2", "s ~ x2", None, "needs the outcome"),
        ("y ~ x1", "s ~ s + x2", None, "'s' is on the left of a formula"),
        ("y ~ x1", "s ~ x2", lambda d: d.assign(s=d["s"] + 1), "Say which means selected"),
        ("y ~ x1", "~ x2", lambda d: d.fillna(0), "Every row is selected.*indicator"),
        ("y ~ x1", "s ~ x2", lambda d: d.assign(s=0), "No row is selected"),
        ("I(y > 0) ~ x1", "s ~ x2", None, "only two values"),
        ("y ~ .", "s ~ x2", lambda d: d.assign(id=[f"p{i}" for i in d.index]), "'id'.*identifier"),
        ("y ~ x1", "s ~ x2", lambda d: d.to_numpy(), "must be a pandas DataFrame"),
    ],
)
def test_bad_input_names_the_cause(outcome, selection, change, message):
    with pytest.raises(hb.InputError, match=message):
        hb.HeckmanBVS(outcome, selection, change(BASE) if change else BASE)
