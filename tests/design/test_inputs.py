"""Tables as people have them: each gives the clean table's answer, or an error with the cause."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import REGIONS as BASE
from conftest import build, score, xs

import pymc_heckbvs as hb

SEEN = BASE["s"] == 1
FIRST_SEEN = int(SEEN.idxmax())


def with_cell(column, value, row=FIRST_SEEN):
    return lambda d: d.assign(**{column: d[column].astype(type(value)).mask(d.index == row, value)})


def labelled(yes, no):
    return lambda d: d.assign(s=np.where(SEEN, yes, no))


def arrow_with_nan(table):
    columns = {name: pa.array(column.to_numpy()) for name, column in table.items()}
    return pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)


EQUIVALENT = {
    "zero outcomes": (lambda d: d.fillna(0), "s"),
    "sentinel outcomes": (lambda d: d.fillna(-999), "s"),
    "infinite outcomes": (lambda d: d.fillna(-np.inf), "s"),
    "text outcomes": (lambda d: d.assign(y=d["y"].astype(object).fillna(".")), "s"),
    "blank outcome covariate": (lambda d: d.assign(x4=d["x4"].where(SEEN)), "s"),
    "text in outcome covariate": (
        lambda d: d.assign(x4=d["x4"].astype(object).where(SEEN, "-")),
        "s",
    ),
    "boolean": (labelled(True, False), "s"),
    "TRUE": (labelled("TRUE", "FALSE"), "s"),
    "yes": (labelled("Yes ", "no"), "s"),
    "Y": (labelled("Y", "N"), "s"),
    "labels": (labelled("employed", "not working"), "I(s == 'employed')"),
    "codes": (labelled(1, 2), "I(s == 1)"),
    "hours": (lambda d: d.assign(s=d["s"] * d["x1"].abs()), "I(s > 0)"),
    "blank hours": (lambda d: d.assign(s=d["s"].where(SEEN)), "I(s.fillna(0) > 0)"),
    "blanks and zeros": (
        lambda d: d.assign(y=d["y"].fillna(0).mask(~SEEN & (d["x1"] > 0))),
        "I(y != 0)",
    ),
    "no indicator": (lambda d: d, ""),
    "empty text, no indicator": (lambda d: d.assign(y=d["y"].astype(object).fillna(" ")), ""),
    "nullable": (lambda d: d.convert_dtypes(), "I(s > 0)"),
    "nullable boolean": (lambda d: d.astype({"s": "boolean"}), "s"),
    "string": (lambda d: d.astype({"region": "string[python]"}), "s"),
    "objects": (lambda d: d.astype(object), ""),
    "category": (
        lambda d: d.astype({"region": pd.CategoricalDtype(["west", "x", "south", "north"])}),
        "s",
    ),
    "sparse": (lambda d: d.astype({"x5": "Sparse[float]"}), "s"),
    "decimals": (lambda d: d.assign(x5=d["x5"].map(decimal.Decimal)), "s"),
    "Arrow types": (lambda d: d.convert_dtypes(dtype_backend="pyarrow"), ""),
    "Arrow NaN": (arrow_with_nan, ""),
    "duplicate index": (lambda d: d.convert_dtypes().set_axis([0] * len(d)), "s"),
    "shuffled index": (lambda d: d.sample(frac=1, random_state=0).astype({"region": object}), "s"),
    "Polars": (lambda d: pl.from_pandas(d), ""),
    "Polars factor": (
        lambda d: pl.from_pandas(d).cast({"region": pl.Categorical, "s": pl.Boolean}),
        "s",
    ),
    "Polars Int128": (
        lambda d: pl.from_pandas(d).cast({"s": pl.Int128}).with_columns(id=pl.lit(2**100)),
        "s",
    ),
    "Arrow table": (pa.table, "s"),
    "mapping": (lambda d: d.to_dict("list"), "s"),
}


@pytest.mark.parametrize(("change", "indicator"), EQUIVALENT.values(), ids=EQUIVALENT)
def test_equivalent_tables_give_one_answer_and_are_left_alone(change, indicator):
    table = change(BASE)
    value = score(table, selection=f"{indicator} ~ x3 + x5 + region")
    assert value == pytest.approx(score(BASE), abs=1e-7)
    if isinstance(table, pd.DataFrame):
        pd.testing.assert_frame_equal(table, change(BASE))


def test_other_kinds_of_table_predict_alike():
    model = build(BASE, ["x4", "region"], xs(5)).full_model
    for change in (pl.from_pandas, arrow_with_nan, pd.DataFrame.convert_dtypes):
        np.testing.assert_allclose(model.predict(change(BASE[:5])), model.predict(BASE[:5]))
    assert model.predict(BASE[3:4]).iloc[0].tolist() == pytest.approx(
        model.predict().iloc[3].tolist()
    )


def test_a_logarithm_is_taken_on_selected_rows_only():
    spending = BASE.assign(**{"total spent": np.exp(BASE["y"]).fillna(0)})
    logged = score(
        spending,
        "np.log(`total spent`) ~ x4 + region * x5",
        "I(`total spent` > 0) ~ x3 + x5 + region",
    )
    assert logged == pytest.approx(score(BASE), abs=1e-8)


def few_blanks_and(code):
    return lambda d: d.assign(y=np.exp(d["y"]).fillna(code).mask(d.index < 3))


USUAL = "y ~ x1 | s ~ x2"
FAULTS = [
    (USUAL, with_cell("x1", np.nan), "outcome covariate 'x1' is blank in row 2.*299 complete"),
    (USUAL, lambda d: d.assign(x2=d["x2"].where(SEEN)), "Every unselected row is blank in 'x2'"),
    ("y ~ region | s ~ x2", with_cell("region", ""), "'region' is blank in row 2"),
    (USUAL, lambda d: d.assign(y=d["y"].mask(d.index < 9)), r"outcome 'y' is blank in \d rows"),
    (USUAL, with_cell("s", np.nan), "indicator 's' is blank in row 2"),
    ("y ~ x1 | I(s > 0) ~ x2", with_cell("s", np.nan), "indicator 's' is blank in row 2"),
    (USUAL, with_cell("x2", np.inf), "'x2' is infinite or undefined in row 2"),
    (USUAL, with_cell("y", -np.inf), "'y' is infinite or undefined in row 2, where y = -inf"),
    (USUAL, with_cell("x2", "n.a."), "'n.a.' in row 2, which is not a number"),
    ("y ~ x1 | s ~ np.exp(x2)", with_cell("x2", "?"), r"'\?' in row 2, which is not a number"),
    (USUAL, lambda d: d.assign(x2=d["x2"].round(1).astype(str).where(d.index < 50, "NA")), "'NA'"),
    (USUAL, lambda d: d.assign(x2=d["x2"].map("{:.2f} €".format)), "€' in .*not a number"),
    (USUAL, lambda d: d.astype({"x2": str}), r"numbers stored as text.*C\(x2\)"),
    ("y ~ region | s ~ x2", with_cell("region", "."), "usually marks a blank"),
    ("y ~ region | s ~ x2", with_cell("region", "North "), "both 'North ' and 'north'"),
    (USUAL, with_cell("y", "high"), "'high' in row 2, which is not a number"),
    ("y ~ x1 | ~ x2", lambda d: d.assign(y=d["y"].astype(object).fillna(".")), "holds '.'"),
    (
        "y ~ x1 | I(y > 0) ~ x2",
        lambda d: d.assign(y=d["y"].astype(object).fillna(".")),
        "holds '.'",
    ),
    (
        "y ~ x1 | I(s != 0) ~ x2",
        lambda d: d.assign(s=d["s"].astype(object).mask(d.index == 1, "refused")),
        "'refused' in row 2",
    ),
    (USUAL, lambda d: d.assign(x2=datetime.date(2020, 1, 1)), "'x2' holds dates"),
    (USUAL, lambda d: d.assign(x2=[[1]] * len(d)), "'x2' holds neither"),
    (USUAL, lambda d: d.assign(x2=d["x2"] * 1j), "'x2' holds neither"),
    ("y ~ np.log(x1) | s ~ x2", None, r"'np.log\(x1\)' is infinite or undefined"),
    ("y ~ regoin | s ~ x2", None, "no column 'regoin'. Did you mean 'region'"),
    ("y ~ C(regoin) | s ~ x2", None, "no column 'regoin'. Did you mean 'region'"),
    ("wage ~ x1 | s ~ x2", None, "no column 'wage'. They have 'y', 's', 'x1'"),
    ("y ~ x1**2 | s ~ x2", None, r"write I\(x1\*\*2\)"),
    ("y ~ x1^2 | s ~ x2", None, r"write I\(x1\*\*2\)"),
    ("y ~ x1 - 1 | s ~ x2", None, "always has an intercept"),
    ("y ~ (x1 | s ~ x2", None, "Cannot read the formula"),
    ("y ~ x1 x2 | s ~ x2", None, r"Put \+ between terms"),
    ("y ~ x1 | s > 0 ~ x2", None, r"inside I\(\)"),
    ("x1 + x2 | s ~ x2", None, "needs the outcome"),
    ("y ~ x1 | s ~ s + x2", None, "'s' is on the left of a formula"),
    (USUAL, labelled(2, 1), r"Say which means selected, as in I\(s == \d\) or I\(s == \d\)"),
    (USUAL, labelled("employed", "not working"), r"Say which.*I\(s == 'employed'\)"),
    (
        "y ~ x1 | I(s == 'Yes') ~ x2",
        labelled("yes", "no"),
        "No row is selected.*values 'no', 'yes'",
    ),
    (
        "y ~ x1 | ~ x2",
        lambda d: d.fillna(0),
        r"exactly 0 in \d+ of 300 rows.*indicator.*I\(y != 0\)",
    ),
    ("np.log(y) ~ x1 | ~ x2", few_blanks_and(0), "exactly 0 in"),
    ("y ~ x1 | ~ x2", few_blanks_and(-9), r"exactly -9 in.*real=\[-9\]"),
    ("y ~ x1 | ~ x2", with_cell("y", 9999.0), "exactly 9999 in 1 of"),
    ("y ~ x1 | ~ x2", lambda d: d.assign(y=d["x3"]), "Every row is selected.*indicator"),
    (USUAL, lambda d: d.assign(s=1, y=d["x3"]), "Every row is selected, going by 's'"),
    (USUAL, lambda d: d.assign(s=1), "'y' is blank in"),
    (USUAL, lambda d: d.assign(s=0), "No row is selected"),
    ("I(y > 0) ~ x1 | s ~ x2", None, "only two values.*probit"),
    (USUAL, lambda d: d.assign(y=np.where(d["y"] > 0, "bad", "good")), "only two values.*probit"),
    (USUAL, lambda d: d.assign(y=3), "same value in all"),
    ("y ~ . | s ~ x2", lambda d: d.assign(id=[f"p{i}" for i in d.index]), "'id'.*identifier"),
    ("y ~ . | s ~ x2", lambda d: d.assign(id=pd.Categorical(d.index)), "'id'.*identifier"),
    ("y ~ x1 | s ~ .", lambda d: d.assign(row=d.index + 1), r"'row'.*identifier.*\. - row"),
    ("y ~ x1 | s ~ .", lambda d: d.assign(loan_id=d.index**2), "'loan_id'.*identifier"),
    ("y ~ C(id) | s ~ x2", lambda d: d.assign(id=d.index), "'id'.*identifier"),
    ("y ~ . | s ~ x2", lambda d: d.assign(copy=np.float32(d["y"] / 3)), "function of 'copy', so"),
    ("y ~ . | s ~ x2", lambda d: d.assign(y=d["x1"] - 2 * d["x4"]), "function of 'x1', 'x4', so"),
    (USUAL, lambda d: d.to_numpy(), "must be a pandas or Polars DataFrame"),
    (USUAL, lambda d: pl.from_pandas(d).lazy(), r"collect\(\)"),
    (USUAL, lambda d: d[:0], "no rows"),
    (USUAL, lambda d: d.rename(columns={"x3": "x2"}), "two columns named 'x2'"),
]


@pytest.mark.parametrize(("formulas", "change", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_bad_input_names_the_cause(formulas, change, message):
    with pytest.raises(hb.InputError, match=message):
        hb.HeckmanBVS(*formulas.split(" | "), change(BASE) if change else BASE, missing="raise")


@pytest.mark.parametrize(
    ("formulas", "change"),
    [
        ("y ~ x1 | ~ x2", lambda d: d.assign(y=d["y"].round())),
        ("y ~ x1 | I(y.notna()) ~ x2", few_blanks_and(0)),
        ("y ~ . | s ~ .", lambda d: d.assign(cents=(1e7 * np.exp(d["x1"])).round())),
        ("y ~ . + year | s ~ . - year", lambda d: d.assign(year=d.index + 1700)),
        ("y ~ C(code) | s ~ I(code == '1')", lambda d: d.assign(code=list("123") * 100)),
    ],
)
def test_honest_data_that_resemble_a_fault_are_accepted(formulas, change):
    assert hb.HeckmanBVS(*formulas.split(" | "), change(BASE)).n_rows == len(BASE)


def test_a_level_of_unselected_rows_alone_is_left_out_of_the_outcome_equation():
    table = BASE.assign(region=BASE["region"].mask(~SEEN & (BASE["x1"] > 0), "abroad"))
    model = build(table, ["region"], ["region", "x5"])
    assert model.preparation.coding["columns"].xs("region", level="term").tolist() == [2, 3]
    assert "'region' separates: no row of 'abroad' is selected" in model.notes[0]
    with pytest.raises(hb.InputError, match=r"level 'abroad'.*never occurs in the selected rows"):
        model.full_model.predict(table)


def test_odd_names_work_from_the_search_to_the_saved_file(tmp_path):
    names = {
        "x1": "net income",
        "x2": "age.2",
        "x3": "éduc",
        "x4": "<b>",
        "x5": "=A1",
        "y": "class",
    }
    table = BASE.rename(columns=names)
    result = hb.HeckmanBVS("class ~ .", "s ~ I(`net income`**2) + age.2 + `=A1`", table).search(
        random_seed=0
    )
    plain = hb.HeckmanBVS("y ~ .", "s ~ I(x1**2) + x2 + x5", BASE).search(random_seed=0)
    np.testing.assert_allclose(result.inclusion, plain.inclusion)
    result.save(tmp_path / "result.nc")
    loaded = hb.load(tmp_path / "result.nc")
    np.testing.assert_allclose(loaded.marginal_effects(), plain.marginal_effects())
    assert "&lt;b&gt;" in loaded.preparation._repr_html_()
