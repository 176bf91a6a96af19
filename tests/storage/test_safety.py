"""No edit to a saved file makes it run code, when it is loaded or at any later use."""

import contextlib
import json
import shutil
import sys

import h5netcdf
import numpy as np
import pytest
from conftest import build
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pymc_heckbvs as hb
from pymc_heckbvs.design.formulas import calculator

MARK = "heckbvs-marker"
TOUCH = f"open({MARK!r}, 'w')"
CODE = [
    f"I({TOUCH})",
    f"center({TOUCH})",
    f"{{{TOUCH}}}",
    f"{{__import__('pathlib').Path({MARK!r}).touch()}}",
    f"I(x1.to_csv({MARK!r}))",
    f"np.savetxt({MARK!r}, x1)",
    f"I(np.add.reduce(x1).tofile({MARK!r}))",
    f"I([{TOUCH} for _ in [1]])",
    f"I((lambda: {TOUCH})())",
    f"C(x1, levels={TOUCH})",
    f"I(f'{{{TOUCH}}}')".replace("f'", 'f"').replace("}'", '}"'),
    f"I(x1.agg('to_csv', 0, {MARK!r}))",
    f"I(`open`({MARK!r}, 'w'))",
    "I(x1.clip(open))",
    "I(x1.__class__)",
    "I(x1[0])",
    "I(*x1)",
    "scale(x1, _state={})",
]
# The saved table has a column named after each piece of code, so that either reading is open.
NAMES = [TOUCH, f"center({TOUCH})", f"x1` + center({TOUCH}) + `x5", "x1 + 1"]
opened = []
sys.addaudithook(
    lambda event, about: opened.append(1) if event == "open" and MARK in str(about[0]) else None
)


@pytest.fixture(scope="module")
def table():
    data = hb.simulate(n=150, p=6, random_seed=1)
    extra = np.random.default_rng(0).standard_normal((len(NAMES), 150))
    return data[["y", "s", "x1", "x5"]].assign(**dict(zip(NAMES, extra, strict=True)))


@pytest.fixture(scope="module")
def files(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    model = hb.HeckmanBVS("y ~ x1 + x5", "s ~ x5", table, auxiliary=NAMES)
    model.search().save(folder / "result.nc")
    for name, rows in (("sequence", 40), ("waiting", 9)):
        analysis = hb.SequentialBVS("y ~ x1 + x5", auxiliary=NAMES).update(table[:rows])
        analysis.save(folder / f"{name}.nc")
    return folder


def edited(files, kind, changes, version=None):
    path = shutil.copy(files / f"{kind}.nc", files / "edited.nc")
    with h5netcdf.File(path, "a") as file:
        file.attrs["description"] = json.dumps(json.loads(file.attrs["description"]) | changes)
        file.attrs["format_version"] = version or file.attrs["format_version"]
    return path


def use(path, table):
    loaded = hb.load(path)
    if isinstance(loaded, hb.SequentialBVS):
        loaded = loaded.update(table[100:]).result
    loaded.predict(table[:3], draws=100)


@pytest.fixture(autouse=True)
def nothing_runs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    opened.clear()
    yield
    assert not opened
    assert not list(tmp_path.glob(f"{MARK}*"))


@pytest.mark.parametrize("kind", ["result", "sequence", "waiting"])
@pytest.mark.parametrize("code", CODE)
def test_code_is_refused_wherever_it_stands(files, kind, code):
    for changes in (
        {"outcome": f"y ~ x1 + x5 + {code}"},
        {"outcome": f"{code} ~ x1 + x5"},
        {"outcome": f"y ~ x1 + x5 + {code} - {code}"},
        {"auxiliary": [f"x1 + {code}"]},
        {"auxiliary": f"x1 + {code}"},
    ):
        with pytest.raises(hb.InputError, match="not allowed in a saved result"):
            hb.load(edited(files, kind, changes))
    with pytest.raises(hb.InputError, match="more than one ~"):
        hb.load(edited(files, kind, {"outcome": f"y ~ {code} ~ x1"}))


@pytest.mark.parametrize("kind", ["result", "sequence", "waiting"])
def test_a_column_named_like_code_stays_a_column(files, table, kind):
    use(files / f"{kind}.nc", table)
    with pytest.raises(hb.InputError, match="not allowed in a saved result"):
        use(edited(files, kind, {"outcome": f"y ~ x1 + {{{TOUCH}}}"}), table)
    with pytest.raises(hb.InputError, match="no column"):
        use(edited(files, kind, {"auxiliary": [f"`x1` + `{TOUCH} `"]}), table)


SCRAPS = [*CODE, *NAMES, *"~+-*:|.,()[]{}`'\" \n\\%#\0", "x1", "y", "I", "C", "Q", "np", "1", "**"]
TEXTS = st.lists(st.sampled_from(SCRAPS), max_size=8).map("".join)
FORMULAS = st.builds("{} ~ {}".format, st.just("y") | TEXTS, TEXTS | TEXTS.map("x1 + {}".format))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 10**12) | st.floats() | TEXTS | FORMULAS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
FIELDS = ["outcome", "selection", "auxiliary", "missing", "family", "priors", "prior", "terms"]
FIELDS += ["forced", "force", "max_terms", "settings", "marginal", "comparator", "real", "reading"]
EDITS = st.dictionaries(st.sampled_from([*FIELDS, "legacy_formulas"]), VALUES, max_size=2)
EDITS |= st.dictionaries(st.sampled_from(FIELDS[:2]), FORMULAS, min_size=1)
EDITS |= st.fixed_dictionaries({"auxiliary": TEXTS | st.lists(TEXTS, max_size=2)})


@settings(max_examples=400)
@given(st.sampled_from(["result", "sequence", "waiting"]), EDITS, st.sampled_from([3, 4]))
@example("result", {"outcome": f"y ~ center({TOUCH}) ~ x1"}, 3)
def test_any_edit_opens_or_is_refused_and_reaches_no_eval(files, table, kind, changes, version):
    reached = []
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(hb.InputError):
        patch.setattr(calculator._Calculation, "_by_python", reached.append)
        patch.setattr("formulaic.materializers.base.stateful_eval", reached.append)
        use(edited(files, kind, changes, version), table)
    assert not reached
    assert not opened


@pytest.mark.parametrize("term", ["I(x1.rank())", "I(x1.apply(lambda v: v**2))"])
def test_a_formula_that_would_not_load_is_not_saved(data, tmp_path, term):
    with pytest.raises(hb.InputError, match="Compute it as a column"):
        build(data, [term], []).search().save(tmp_path / "result.nc")
    with pytest.raises(hb.InputError, match="Compute it as a column"):
        hb.SequentialBVS(f"y ~ {term}").update(data[:9]).save(tmp_path / "state.nc")
    assert list(tmp_path.iterdir()) == []
