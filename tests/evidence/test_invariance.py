"""How the data are written down never changes the answer."""

import functools

import numpy as np
import pandas as pd
import pytest
from conftest import REGIONS as BASE
from conftest import build
from hypothesis import given
from hypothesis import strategies as st

OUTCOME, SELECTION = ["x2", "region", "x5", "region:x5"], ["x1", "x5", "region"]
SEEDS = st.integers(0, 10_000)
pytestmark = pytest.mark.parametrize("prior", ["mom", "g"])


def search(table, prior, outcome=OUTCOME, selection=SELECTION):
    return build(table, outcome, selection, prior=prior).search(random_seed=0)


original = functools.cache(functools.partial(search, BASE))


def assert_same_answer(result, prior):
    expected = original(prior).inclusion["pip"]
    np.testing.assert_allclose(result.inclusion["pip"][expected.index], expected, atol=1e-5)


@given(SEEDS)
def test_the_order_of_rows_columns_and_terms(prior, seed):
    rng = np.random.default_rng(seed)
    table = BASE.iloc[rng.permutation(len(BASE)), rng.permutation(BASE.shape[1])]
    assert_same_answer(
        search(table, prior, rng.permutation(OUTCOME), rng.permutation(SELECTION)), prior
    )


@given(
    st.sampled_from(["y", "x1", "x2", "x5"]),
    st.floats(-12, 12),
    st.floats(-1e4, 1e4),
    st.booleans(),
)
def test_the_units_and_origin_of_any_column(prior, column, log_unit, origin, flipped):
    unit = 10**log_unit * (-1 if flipped else 1)
    result = search(BASE.assign(**{column: unit * (BASE[column] + origin)}), prior)
    assert_same_answer(result, prior)
    jacobian = BASE["s"].sum() * np.log(abs(unit)) * (column == "y")
    assert result.best_model.log_marginal() + jacobian == pytest.approx(
        original(prior).best_model.log_marginal(), abs=1e-5
    )


@given(
    st.lists(st.text("abcé<=1", min_size=1).map("z".__add__), min_size=3, max_size=3, unique=True)
)
def test_a_factors_labels_and_so_its_reference(prior, labels):
    relabelled = BASE["region"].map(dict(zip(["north", "south", "west"], labels, strict=True)))
    assert_same_answer(search(BASE.assign(region=relabelled), prior), prior)


@given(st.lists(st.floats() | st.text(max_size=3) | st.none(), min_size=1, max_size=5))
def test_what_the_unselected_rows_hold_as_outcomes(prior, junk):
    cells = pd.Series([junk[k % len(junk)] for k in range(len(BASE))], dtype=object)
    result = search(BASE.assign(y=cells.mask(BASE["s"] == 1, BASE["y"])), prior)
    pd.testing.assert_frame_equal(result.inclusion, original(prior).inclusion, check_exact=True)


def test_coefficients_follow_the_users_units(prior):
    table = BASE.assign(y=BASE["y"] * 1e-6, x2=BASE["x2"] * 100, x1=BASE["x1"] + 2000)
    changed, plain = search(table, prior).coefficients(), original(prior).coefficients()
    for key, factor in {
        ("outcome", "x2"): 1e-8,
        ("selection", "x1"): 1,
        ("errors", "sigma"): 1e-6,
    }.items():
        assert changed.loc[key, "mean"] == pytest.approx(factor * plain.loc[key, "mean"], rel=1e-4)


def test_flipping_the_outcomes_sign_flips_rho(prior):
    flipped, plain = search(BASE.assign(y=-BASE["y"]), prior), original(prior)
    assert_same_answer(flipped, prior)
    assert flipped.best_model.mle().rho == pytest.approx(-plain.best_model.mle().rho, abs=1e-7)
    ours, theirs = flipped.selection_bias(), plain.selection_bias()
    assert abs(theirs.mean) > 0.1 * theirs.sd
    assert ours.mean == pytest.approx(
        -theirs.mean, abs=0.1 * theirs.sd
    )  # over 4 Monte Carlo errors
