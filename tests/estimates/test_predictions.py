import numpy as np
import pandas as pd
import pytest
from conftest import build, xs
from formulaic import model_matrix
from scipy import stats

import pymc_heckbvs as hb
from pymc_heckbvs.estimates import predictions

KINDS = ["unconditional", "selected", "unselected", "observed", "probability", "mills"]
OUTCOME = "x1 * group + center(x2) + I(x4**2) + x4 + flag + bs(x5, df=4)"
SELECTION = "x1 + np.log(size) + x4 + C(code) + flag + I(age >= 40) + age"


@pytest.fixture(scope="module")
def frame():
    data, rng = hb.simulate(n=900, p=6, rho=0.6, random_seed=1), np.random.default_rng(1)
    return data.assign(
        y=data["y"] / 4,
        group=rng.choice(list("abc"), 900),
        code=rng.integers(1, 4, 900),
        flag=rng.random(900) < 0.3,
        size=np.exp(3 * data["x3"]),
        age=rng.integers(20, 60, 900),
    )


@pytest.fixture(scope="module")
def submodel(frame):
    return build(frame, [OUTCOME], [SELECTION]).full_model


def linear_predictors(fit, frame, new):
    """Code the rows with formulaic itself. Return the draws of mu, the index, sigma and rho."""
    posterior = fit.draws()["posterior"].to_dataset().stack(sample=("chain", "draw"))
    parts = []
    for formula, name in ((OUTCOME, "beta"), (SELECTION, "alpha")):
        coefficients = posterior[name].to_pandas()
        columns = model_matrix(formula, frame).model_spec.get_model_matrix(new)
        parts.append(columns[coefficients.index].to_numpy(float) @ coefficients.to_numpy())
    return *parts, posterior["sigma"].to_numpy(), posterior["rho"].to_numpy()


@pytest.mark.parametrize(
    ("kind", "natural_scale"),
    [(kind, False) for kind in KINDS] + [(kind, True) for kind in KINDS[:4]],
)
def test_each_kind_agrees_with_simulation(frame, submodel, kind, natural_scale):
    chance = submodel.predict(kind="probability")["mean"]
    new = frame.loc[[(chance - p).abs().idxmin() for p in (0.25, 0.5, 0.8)]]
    mu, index, sigma, rho = linear_predictors(submodel, frame, new)
    first, second = np.random.default_rng(0).standard_normal((2, 400, 3, 4000))
    y, seen = mu + sigma * (rho * first + np.sqrt(1 - rho**2) * second), index + first > 0
    y = np.exp(y) if natural_scale else y
    values, counted = {
        "unconditional": (y, True),
        "selected": (y, seen),
        "unselected": (y, ~seen),
        "observed": (y * seen, True),
        "probability": (seen, True),
        "mills": (first, seen),
    }[kind]
    by_draw = np.mean(values, axis=0, where=counted)
    predicted = submodel.predict(new, kind, natural_scale=natural_scale)
    assert predicted.index.equals(new.index)
    error = np.sqrt((by_draw.var(axis=1) - predicted["sd"] ** 2) / 4000)
    assert (abs(predicted["mean"] - by_draw.mean(axis=1)) < 4 * error).all()
    assert (error < 0.003).all()


def test_intervals_are_quantiles_over_draws_of_all_models(frame):
    result = build(frame, [OUTCOME], [SELECTION]).search(random_seed=1)
    mu = linear_predictors(result, frame, frame.head(5))[0]
    expected = [mu.mean(axis=1), mu.std(axis=1, ddof=1), *np.quantile(mu, [0.05, 0.95], axis=1)]
    np.testing.assert_allclose(result.predict(frame.head(5), level=0.9).T, expected)


def test_a_row_is_predicted_alike_alone_and_among_others(frame, submodel, monkeypatch):
    everything = submodel.predict(kind="observed")
    alone = frame.iloc[[17]].drop(columns=["y", "s"]).astype({"group": "string", "code": "Int64"})
    pd.testing.assert_frame_equal(submodel.predict(alone, "observed"), everything.iloc[[17]])
    monkeypatch.setattr(predictions, "_CELLS", 5000)
    pd.testing.assert_frame_equal(submodel.predict(frame, "observed"), everything)


@pytest.mark.parametrize("term", ["I(x1 - x1.mean())", "I(x1 / np.std(x1))", "I(x1 > x1.median())"])
def test_new_rows_get_the_summaries_of_the_fitted_ones(frame, term):
    fit = build(frame, [term], xs(5)).full_model
    pd.testing.assert_frame_equal(fit.predict(frame.head()), fit.predict().head())


@pytest.mark.parametrize("term", ["I(x1.rank())", "I(x1.groupby(group).transform('mean'))"])
def test_a_term_that_needs_other_rows_is_known_on_the_fitted_ones_only(frame, term):
    fit = build(frame, [term], xs(5)).full_model
    with pytest.raises(hb.InputError, match="depends on other rows"):
        fit.predict(frame.head())
    assert len(fit.predict(frame.head(), "probability")) == 5
    assert len(fit.predict()) == len(frame)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("group", "d", "'group' has the level 'd' in row 3. It never occurs in the selected rows"),
        ("code", 7, r"'C\(code\)' has the level '7' in row 3"),
        ("x1", np.nan, "'x1' is blank in row 3"),
        ("x1", "1,5", "holds '1,5' in row 3"),
        ("flag", 2, "fitted as true or false"),
        ("size", -1.0, r"'np.log\(size\)' is infinite or undefined in row 3"),
        ("x5", 99.0, "Cannot code these rows for the outcome equation"),
    ],
)
def test_rows_that_cannot_be_coded_are_named(frame, submodel, column, value, cause):
    new = frame.head().astype({column: object})
    new.loc[2, column] = value
    with pytest.raises(hb.InputError, match=cause):
        submodel.predict(new, "selected")


def test_only_the_columns_in_use_are_needed(frame, submodel):
    assert len(submodel.model.submodel(["x1"], ["x4"]).predict(frame[["x1"]])) == 900
    with pytest.raises(hb.InputError, match="no column 'x4'"):
        submodel.predict(frame.drop(columns="x4"))


def test_quoted_names_work_and_a_second_intercept_is_refused(frame):
    renamed = frame.rename(columns={"size": "firm size", "x4": "Intercept"})
    plain, quoted = (
        build(data, [f"np.log({name})"], xs(5)).full_model.marginal_effects()
        for data, name in ((frame, "size"), (renamed, "Q('firm size')"))
    )
    np.testing.assert_allclose(plain, quoted)
    with pytest.raises(hb.InputError, match="two coefficients called 'Intercept'"):
        build(renamed, ["Intercept"], xs(5)).full_model.coefficients()


def test_another_logarithm_has_no_natural_scale(frame):
    fit = build(frame.assign(y=np.exp(frame["y"])), xs(1), xs(1), y="np.log10(y)").full_model
    with pytest.raises(hb.InputError, match="natural logarithm"):
        fit.predict(natural_scale=True)


@pytest.mark.parametrize(
    ("kind", "natural_scale"), [("selected", False), ("observed", True), ("probability", False)]
)
def test_marginal_effects_are_changes_in_predictions(frame, submodel, kind, natural_scale):
    rows = frame[frame["s"] == 1] if kind == "selected" else frame
    effects = submodel.marginal_effects(kind=kind, natural_scale=natural_scale)["mean"]

    def at(**values):
        return submodel.predict(rows.assign(**values), kind, natural_scale=natural_scale)["mean"]

    expected = {
        ("x4", "slope"): (at(x4=rows["x4"] + 1e-4) - at(x4=rows["x4"] - 1e-4)) / 2e-4,
        ("x1", "slope"): (at(x1=rows["x1"] + 1e-4) - at(x1=rows["x1"] - 1e-4)) / 2e-4,
        ("size", "slope"): (at(size=rows["size"] * 1.00001) - at()) / (1e-5 * rows["size"]),
        ("flag", "True vs False"): at(flag=True) - at(flag=False),
        ("code", "3 vs 1"): at(code=3) - at(code=1),
        ("age", "+1"): at(age=rows["age"] + 1) - at(),
    }
    if kind != "probability":
        expected["group", "b vs a"] = at(group="b") - at(group="a")
    for key, changes in expected.items():
        assert effects[key] == pytest.approx(changes.mean(), rel=1e-4)
    assert ("x5" in effects) == (kind != "probability")


def test_the_corrected_mean_allows_for_sampling_the_covariates():
    data = hb.simulate(n=5000, p=5, random_seed=2)
    fit = hb.HeckmanBVS("y ~ .", "s ~ .", data).full_model
    table, x = fit.population_mean(), np.c_[np.ones(5000), data.iloc[:, 2:]]
    mu = x @ fit.draws()["posterior"]["beta"].to_numpy().reshape(-1, 6).T
    spread = np.sqrt(mu.mean(axis=0).var() + mu.var(axis=0).mean() / 5000)
    assert table.loc["corrected", "mean"] == pytest.approx(mu.mean(), abs=0.05 * spread)
    assert table.loc["corrected", "sd"] == pytest.approx(spread, rel=0.05)
    naive = stats.ttest_1samp(data["y"].dropna(), 0).confidence_interval()
    assert table.loc["naive", ["lower", "upper"]].tolist() == pytest.approx(list(naive))
    assert table.loc["corrected", "lower"] < 0.5 < table.loc["corrected", "upper"] < naive.low


def test_imputations_match_the_outcomes_that_were_hidden():
    rng = np.random.default_rng(3)
    x, w, first, second = rng.standard_normal((4, 6000))
    y, selected = 1 + x + 2 * (0.7 * first + np.sqrt(0.51) * second), x / 2 + w + first > 0
    data = pd.DataFrame({"y": np.where(selected, y, np.nan), "s": selected, "x": x, "w": w})
    completed = build(data, ["x"], ["x", "w"]).full_model.impute(10).to_numpy()
    assert (completed[selected] == y[selected, None]).all()
    drawn, hidden = completed[~selected] - x[~selected, None], (y - x)[~selected]
    assert stats.ks_2samp(drawn.ravel(), hidden).statistic < 0.04
    slopes = [np.polyfit(w[~selected], values, 1)[0] for values in (drawn.mean(axis=1), hidden)]
    assert slopes[0] == pytest.approx(slopes[1], abs=0.1)


def test_blank_covariates_of_unselected_rows_matter_only_where_needed(frame):
    fit = build(frame.assign(x1=frame["x1"].where(frame["s"] == 1)), xs(1), xs(5)).full_model
    assert len(fit.marginal_effects()) == 2
    assert "population" not in fit.rho_curve([0.0]).index.get_level_values("equation")
    for needs_all_rows in (fit.predict, fit.population_mean, fit.impute):
        with pytest.raises(hb.InputError, match="outcome covariate 'x1' is blank"):
            needs_all_rows()
