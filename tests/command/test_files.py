"""The command reads each kind of file as it reads the clean CSV, or says which option it needs."""

import io
import json
import os
import subprocess
import sys
from compression import zstd

import numpy as np
import pandas as pd
import pytest
from conftest import REGIONS, ROOT

from pymc_heckbvs.command.main import main

TABLE = REGIONS.assign(
    x5=(5000 * REGIONS["x5"]).round(2), region=REGIONS["region"].replace("west", "Zürich")
).round(5)
FORMULAS = ["--outcome", "y ~ x4 + region", "--selection", "s ~ x3 + x5"]


@pytest.fixture
def select(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, *options):
        status = main(["select", name, *FORMULAS, "--format", "json", *options])
        out, err = capsys.readouterr()
        assert (status == 0) == bool(out)
        assert status == 0 or (status, err.count("\n")) == (2, 1)
        return [row["pip"] for row in json.loads(out)["inclusion"]] if out else err

    return run


@pytest.fixture
def clean(select):
    TABLE.to_csv("clean.csv", index=False)
    return pytest.approx(select("clean.csv"), abs=1e-9)


def csv(**options):
    return lambda path: TABLE.to_csv(path, **{"index": False} | options)


def text(change):
    return lambda path: path.write_text(change(TABLE.to_csv(index=False)), encoding="utf-8")


def workbook(path, others=True, **options):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["see the other sheet"]} if others else {}).to_excel(
            book, sheet_name="Notes"
        )
        TABLE.to_excel(book, sheet_name="Data", index=False, **options)


def two_waves(path):
    with pd.ExcelWriter(path) as book:
        TABLE[:50].to_excel(book, sheet_name="Pilot", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False)


def titled_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame(columns=["Wage survey", "2024"]).to_excel(book, index=False)
        TABLE.to_excel(book, index=False, startrow=2)


def labelled_stata(path, y_code=np.nan):
    table = TABLE.astype({"region": "category"}).fillna({"y": y_code})
    table.to_stata(
        path,
        write_index=False,
        version=118,
        value_labels={"s": {0: "no", 1: "yes"}, "y": {-9: "not asked"}},
    )


def stata_with_lettered_blanks(path):
    TABLE.to_stata(path, write_index=False, version=118)
    dot, dot_a = (np.uint64(bits).tobytes() for bits in (0x7FE0 << 48, 0x7FE001 << 40))
    assert dot in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(dot, dot_a))


def grouped(path):
    x5 = TABLE["x5"].map("{:_.2f}".format).str.replace(".", ",").str.replace("_", ".")
    TABLE.assign(x5=x5).to_csv(path, sep=";", decimal=",", index=False, na_rep="k.A.")


READABLE = [
    ("bom.csv", csv(encoding="utf-8-sig", lineterminator="\r\n")),
    ("from R.csv", csv(index=True, na_rep="NA", quoting=2)),
    ("from.Stata.CSV", csv(na_rep=".")),
    ("padded.csv", text(lambda t: "\n" + t.replace(",", " , ").replace("\n", " \n\n") + ",,,\n")),
    ("r-names.csv", lambda path: TABLE.assign(**{"x1.1": 0}).to_csv(path, index=False)),
    ("data.tsv", csv(sep="\t")),
    ("data.tsv.gz", csv(sep="\t")),
    *((f"data.csv.{packing}", csv()) for packing in ("gz", "bz2", "xz", "zip")),
    ("data.csv.zst", lambda path: path.write_bytes(zstd.compress(TABLE.to_csv().encode()))),
    ("german.csv", csv(sep=";", decimal=",")),
    ("commas.tsv", csv(sep="\t", decimal=",")),
    ("grouped.csv", grouped),
    ("tabs.txt", csv(sep="\t")),
    ("title.csv", text(lambda t: f"Wage survey\n\n{t}")),
    ("titles.csv", text(lambda t: f"Wage survey, 2024\n{t}")),
    ("filled.csv", text(lambda t: f"Wage survey,,,,,,,,\n{t}")),
    ("it's [1].csv", csv()),
    ("sheets.xlsx", workbook),
    ("title.xlsx", titled_workbook),
    ("labels.dta", labelled_stata),
    ("codes.dta.gz", lambda path: labelled_stata(path, -9)),
    ("lettered.dta", stata_with_lettered_blanks),
    ("data.xlsx", lambda path: workbook(path, others=False)),
    ("data.parquet", lambda path: TABLE.convert_dtypes().to_parquet(path)),
    ("indexed.parquet", lambda path: TABLE.set_index("region").to_parquet(path)),
]
# The name, how it is saved, the options that it needs, and what the error says without them.
NEEDING_OPTIONS = [
    ("spaces.dat", csv(sep=" ", na_rep="NA"), "--separator space", "--separator"),
    ("windows.csv", csv(encoding="cp1252"), "--encoding cp1252", "--encoding"),
    ("unicode.tsv", csv(sep="\t", encoding="utf-16"), "--encoding utf-16", "--encoding"),
    ("waves.xlsx", two_waves, "--sheet Data", "'Pilot', 'Data'. Choose one with --sheet"),
    ("preface.csv", text(lambda t: "A remark\n" * 150 + t), "--skip-rows 150", "--skip-rows"),
    ("parquet.bin", TABLE.to_parquet, "--type parquet", "--type"),
    (
        "text.xlsx",
        lambda path: path.write_text(TABLE.to_csv(), "utf-8"),
        "--type csv",
        "--type excel",
    ),
]


@pytest.mark.parametrize(("name", "save"), READABLE, ids=[case[0] for case in READABLE])
def test_files_as_other_programs_save_them(select, clean, tmp_path, name, save):
    save(tmp_path / name)
    assert select(name) == clean


@pytest.mark.parametrize(
    ("name", "save", "options", "hint"), NEEDING_OPTIONS, ids=[c[0] for c in NEEDING_OPTIONS]
)
def test_an_error_names_the_option_that_then_works(
    select, clean, tmp_path, name, save, options, hint
):
    save(tmp_path / name)
    assert hint in select(name)
    assert select(name, *options.split()) == clean


@pytest.mark.parametrize(
    ("save", "options"), [(csv(), []), (TABLE.to_parquet, ["--type", "parquet"])]
)
def test_standard_input(select, clean, monkeypatch, save, options):
    save(content := io.BytesIO())
    content.seek(0)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(content))
    assert select("-", *options) == clean


@pytest.mark.parametrize("kind", ["csv", "xlsx", "dta", "parquet"])
def test_a_code_for_a_blank_in_any_kind_of_file(select, kind):
    table = TABLE.assign(x3=TABLE["x3"].mask(TABLE.index < 3, -999))
    save = {
        "csv": table.to_csv,
        "xlsx": table.to_excel,
        "dta": table.to_stata,
        "parquet": table.to_parquet,
    }
    save[kind](f"coded.{kind}")
    TABLE[3:].to_csv("rest.csv")
    message = select(f"coded.{kind}", "--na", "-999", "--missing", "raise")
    assert "'x3' is blank in 3 rows" in message
    assert "--missing drop" in message
    dropped = select(f"coded.{kind}", "--na", "-999", "--missing", "drop")
    assert dropped == pytest.approx(select("rest.csv"), abs=1e-9)


def test_an_unknown_marker_or_a_label_never_turns_a_number_into_a_factor(select):
    table = TABLE.assign(x3=TABLE["x3"].round().mask(TABLE.index == 4, -9))
    table.replace({"x3": {-9: "refused"}}).to_csv("data.csv")
    table.to_stata("data.dta", value_labels={"x3": {-9: "refused"}})
    table.drop(4).to_csv("rest.csv")
    for name in ("data.csv", "data.dta"):
        assert "'refused' in row 5" in select(name)
        assert "--na 'refused'" in select(name)
        assert select(name, "--na", "refused", "--missing", "drop") == select("rest.csv")
    assert select("data.dta", "--no-value-labels", "--na", "-9", "--missing", "drop") == select(
        "rest.csv"
    )


def test_na_can_be_a_level(select, clean):
    TABLE.replace({"north": "NA"}).to_csv("data.csv")
    assert "'region' is blank" in select("data.csv", "--missing", "raise")
    assert select("data.csv", "--no-default-na") == clean


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("absent.csv", None, "", "No such file"),
        (".", None, "", "Is a directory"),
        ("data.csv", b"", "", "is empty"),
        ("data.csv", b"y,s,x\n", "", "no rows"),
        ("data.csv", b"y,s,x3,x3\n1,1,2,3\n", "", "two columns named 'x3'"),
        ("data.csv", b"1.5,1,2\n2.5,0,3\n", "", "a name that the formulas use"),
        ("data.csv", b"y,s\n1,1\n2,0,5\n", "", "line 3 has more cells"),
        ("data.csv", b'y,s\n1,1\n"2,0\n', "", "quotation mark is never closed"),
        ("data.csv", b"y;s\n1.23;1\n2,5;0\n", "--separator ; --decimal ,", "holds '1.23'"),
        ("data.csv", b"y,s\n", "--decimal , --thousands ,", "must differ"),
        ("data.csv", b"y,s,x3,x5,region,xx4\n1,1,1,1,a,1\n", "", "Did you mean 'xx4'?"),
        ("data.csv", b"y,s\n", "--sheet Data", "--sheet does not apply"),
        ("data.sav", b"", "", "Export it as"),
        *(
            (f"data.{kind}", b"y,s\n1,1\n", "", "damaged")
            for kind in ("dta", "parquet", "csv.gz", "zip")
        ),
    ],
)
def test_a_bad_file_gets_one_line(select, tmp_path, name, content, options, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert message in select(name, *options.split())


def test_predictions_read_the_same_files_and_keep_the_files_row_numbers(select, capsys):
    TABLE.assign(x3=TABLE["x3"].mask(TABLE.index == 1)).to_csv("data.csv")
    select("data.csv", "--missing", "drop", "--save", "result.nc")
    TABLE[[True, False, True] + [False] * 297].to_csv("new.csv", sep=";", decimal=",")

    def predict(*options):
        assert main(["predict", "result.nc", *options]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="row")

    fitted = predict()[:2]
    assert fitted.index.tolist() == [1, 3]
    np.testing.assert_allclose(predict("new.csv", "--separator", ";", "--decimal", ","), fitted)


def test_later_files_are_read_as_the_saved_one_was(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    codes = np.array(["1.1", "1.10", "2"])[TABLE.index % 3]
    regions = TABLE["region"].map({"north": "NA", "south": "EU", "Zürich": "AS"})
    table = TABLE.assign(code=codes, region=regions)
    # Alone, these rows would be a column of numbers and a column of blanks.
    is_later = (table["code"] == "1.10") & (table["region"] == "NA") & (table.index > 100)
    pd.concat([table[~is_later], table[is_later]]).to_csv("all.csv")
    table[~is_later].to_csv("first.csv")
    table[is_later].to_csv("later.csv")

    def run(line, *more):
        assert main([*line.split(), *more, "--format", "csv"]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    plan = ["--outcome", "x1 ~ x2 + C(code) + region", "--seed", "1"]
    whole = run("sequential all.csv --save all.nc", *plan)
    run("sequential first.csv --save first.nc", *plan)
    resumed = run("sequential later.csv --resume first.nc")
    assert resumed["pip"][-3:].tolist() == whole["pip"].tolist()
    fitted = run("predict all.nc").drop(columns="row")[-is_later.sum() :]
    np.testing.assert_allclose(run("predict all.nc later.csv").drop(columns="row"), fitted)


def test_piped_output_is_utf_8_whatever_the_code_page():
    done = subprocess.run(
        [sys.executable, "-m", "pymc_heckbvs", "linear", "ρ.csv", "--outcome", "y ~ x"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        cwd=ROOT,
        capture_output=True,
    )
    assert "ρ.csv" in done.stderr.decode()


def test_a_code_is_refused_with_both_ways_out(select):
    TABLE.assign(x3=TABLE["x3"].mask(TABLE.index < 3, -999)).to_csv("coded.csv")
    assert "Give --na -999 to make it one, or give --real -999 if" in select("coded.csv")
    assert len(select("coded.csv", "--real", "-999")) == 4
