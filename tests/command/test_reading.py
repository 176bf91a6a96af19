"""The table that the command makes of a file, cell by cell."""

import datetime
import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import ROOT
from pandas.testing import assert_frame_equal

from pymc_heckbvs import InputError
from pymc_heckbvs.command.options import build_parser
from pymc_heckbvs.command.reading.files import read_table
from pymc_heckbvs.command.reading.needs import needs_of
from pymc_heckbvs.design import limits

SAMPLES = ROOT / "tests" / "samples"
CLEAN = pd.read_csv(SAMPLES / "clean.csv", keep_default_na=False, na_values="")
TEXT = (SAMPLES / "clean.csv").read_text()
HEADER, *LINES = TEXT.splitlines()
GERMAN = TEXT.replace(",", ";").replace(".", ",")
WAGES = "wage ~ age + bmi + kids + region + hours + weeks"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, options="", formula=WAGES, selection=None, saved=None):
    parsed = build_parser().parse_args(["linear", str(path), "--outcome", "", *options.split()])
    needs = needs_of(formula, selection)
    return read_table(parsed, needs if saved is None else needs.like(saved))


def csv(text):
    Path("data.csv").write_bytes(text.encode())
    return "data.csv"


def lines(*rows):
    return "\n".join(rows) + "\n"


def sheet(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("data.xlsx")
    return "data.xlsx"


def stata(table, **options):
    pd.DataFrame(table).to_stata("data.dta", write_index=False, version=118, **options)
    return "data.dta"


def values(column):
    return [None if pd.isna(cell) else cell for cell in column]


def column_of(cells, options="", formula="y ~ x", separator="\t", other="1", saved=None):
    text = lines(f"x{separator}y", *(f"{cell}{separator}{other}" for cell in cells))
    return values(read(csv(text), options, formula, saved=saved)["x"])


LAYOUTS = {
    "Windows": "\ufeff" + TEXT.replace("\n", "\r\n") + "\x1a",
    "old Mac": TEXT.replace("\n", "\r"),
    "doubled line ends": TEXT.replace("\n", "\r\r\n"),
    "no last line end": TEXT.rstrip(),
    "semicolons": GERMAN,
    "bars": TEXT.replace(",", "|"),
    "Excel's hint": "sep=;\n" + GERMAN,
    "title of names": "Wage by age, region, kids\n\n" + GERMAN,
    "padded title": "wage,,,,,,\n,,,,,,\n" + TEXT,
    "inch in title": 'From a 5" disk\n' + TEXT,
    "units": lines(HEADER, "years,kg/m2,,,h,weeks,2010 USD", *LINES),
    "questions and ids": lines(
        HEADER, "Age?,BMI?,Kids?,Where?,H?,W?,Pay?", "a,b,c,d,e,f,g", *LINES
    ),
    "notes": TEXT + "\nSource: a survey\nNote: none,,,,,,\n",
    "empty rows": lines(HEADER, "  ", *LINES[:9], ",,,,,,", "NA,NA,NA,NA,NA,NA,NA", *LINES[9:]),
    "capitals": lines(HEADER.upper(), *LINES),
    "separator after every line": TEXT.replace("\n", ",\n"),
    "separator after the names": lines(HEADER + ",", *LINES),
    "separator after the data": lines(HEADER, *(line + "," for line in LINES)),
    "quotes after spaces": TEXT.replace(",", ", ").replace("EU", '"EU"'),
    "decimal commas in quotes": CLEAN.to_csv(index=False, decimal=","),
    "R's write.table": CLEAN.iloc[:, ::-1].to_csv(sep="\t", index_label=False, quoting=2),
    "wrapped name": lines('"a,\nb",' + HEADER, *("1," + line for line in LINES)),
    "comma in a name": "a, b;" + GERMAN.rstrip().replace("\n", "\n1;"),
    "faults in unused columns": lines(
        HEADER + ",z,z,note", *(line + ',#REF!,"1,2","Big\n""one"" here"' for line in LINES)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_clean_table(layout):
    table = read(csv(LAYOUTS[layout]))[CLEAN.columns]
    assert_frame_equal(table.reset_index(drop=True), CLEAN, check_exact=True)


def test_aligned_columns():
    path = csv('  y   x\n  1.5 "New  York"\n 10\tRome \n')
    table = read(path, "--separator space", "y ~ x")
    assert table.to_dict("list") == {"y": [1.5, 10], "x": ["New  York", "Rome"]}


def test_a_zip_file_from_macos():
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("data.csv", TEXT)
        archive.writestr("__MACOSX/._data.csv", "")
    assert_frame_equal(read("data.zip"), CLEAN)


def test_a_file_of_many_blocks_keeps_its_rows_and_their_numbers():
    text = lines(HEADER, *LINES * 600, "", *LINES)
    table = read(csv(text))
    assert_frame_equal(table.reset_index(drop=True), pd.concat([CLEAN] * 601, ignore_index=True))
    assert table.index[-1] == 601 * len(LINES)
    with pytest.raises(InputError, match="line 72123 has more cells"):
        read(csv(text + "1,2,3,4,5,6,7,8,9\n"))
    with pytest.raises(InputError, match="quotation mark is never closed"):
        read(csv(text.replace("EU", '"EU', 1)))


def test_a_packed_file_is_refused_before_it_is_all_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    Path("data.csv.gz").write_bytes(gzip.compress(b"y,x\n" + b"1,2\n" * 10**6)[:-20])
    with pytest.raises(InputError, match="over 1,000 rows"):
        read("data.csv.gz", formula="y ~ x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((SAMPLES / "cut_off.csv").read_text(), "line 121 has fewer cells"),
        (lines("Title", HEADER, "1,2", *LINES), "line 3 has fewer cells"),
        (lines(HEADER, *LINES[:5], "", "1,2,3,EU,4,5,6,7", *LINES), "line 8 has more cells"),
        (lines(HEADER, *LINES, "1,2,5,3,EU,0,0,"), "line 122 has more cells"),
        (lines(HEADER, *(f"{k},{line}" for k, line in enumerate(LINES))), "line 2 has more cells"),
        (TEXT.replace("3096.71", '"3096.71'), "never closed in line 3"),
        (TEXT.replace("NA", '"', 2), "never closed in line 3"),
        (TEXT + "Total,3000,200,,4000,4000,300000\n", "line 122 says 'Total'"),
        (TEXT.replace("25.0", "#DIV/0!", 1), "'bmi' holds '#DIV/0!' in line 3"),
        (TEXT.replace("AS", "#WERT!", 1), "'region' holds '#WERT!' in line 4"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_broken_line_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read(csv(text))


def test_a_first_row_of_refusals_is_not_taken_for_units():
    assert len(read(csv(lines(HEADER, "refused,refused,,EU,,,", *LINES)))) == len(LINES) + 1
    assert len(read(csv("y,x\n<5,<0.1\n7,2\n"), formula="y ~ x")) == 2
    assert len(read(csv("name,y,x\nAda,NA,NA\nBo,1,2\n"), formula="y ~ x")) == 2


def test_a_row_of_data_is_not_taken_for_the_names():
    text = 'y,smokes,note\n1,Y,"tall, thin, old, pale"\n2,N,\n'
    assert read(csv(text), formula="y ~ .")["y"].tolist() == [1, 2]


def test_numbers_among_words_stay_text_if_a_formula_quotes_them():
    assert column_of(["1", "2", "X"], formula="y ~ I(x == '1')") == ["1", "2", "X"]
    assert column_of(["1", "2", "X"], formula="y ~ I(x == 1)") == [1, 2, "X"]


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["9,59", "-,5", "1,5E+03"], "", [9.59, -0.5, 1500]),
        (["1,234.5", "2.25", "1,000"], "", [1234.5, 2.25, 1000]),
        (["1.234,5", "2,25", "1.000"], "", [1234.5, 2.25, 1000]),
        (["1\u00a0234,5", "12 000"], "", [1234.5, 12000]),
        (["1'234.5", "7"], "", [1234.5, 7]),
        (["3.484", "12"], "", [3.484, 12]),
        (["3.484", "12"], "--thousands .", [3484, 12]),
        (["3,484", "12"], "--decimal ,", [3.484, 12]),
        (["$1,234.50", "($2.00)", "-$3.00"], "", [1234.5, -2, -3]),
        (["1.234,50 €", "−2,00 €"], "", [1234.5, -2]),
        (["12.5%", "7 %", ""], "", [0.125, 0.07, None]),
        (["1", ".a", " NA ", "-999.0", "2"], "--na -999", [1, None, None, None, 2]),
        (["1,5", "99,9"], "--na 99,9", [1.5, None]),
        (["1", "NA"], "--no-default-na", [1, None]),
        (["TRUE", "false", "NA"], "", [True, False, None]),
    ],
)
def test_numbers_in_any_notation(cells, options, numbers):
    assert column_of(cells, options) == numbers


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["9.59", "1.000"], "--thousands .", "'9.59' in line 2.*come in threes"),
        (["9,59", "1,000"], "--thousands ,", "'9,59' in line 2.*come in threes"),
        (["3,484", "12"], "", "'3,484' in line 2, which has two readings"),
        (["2.345", "1.987", "3.001", "2,5"], "", "'2,5' in line 5"),
        (["1.5", "2.5", "3,5"], "", "'3,5' in line 4"),
        (["12%", "0.5"], "", "'12%' in line 2"),
        (["$12", "£5"], "", "'£5' in line 3"),
    ],
)
def test_a_doubtful_number_is_named(cells, options, message):
    with pytest.raises(InputError, match=message):
        column_of(cells, options)


def test_other_columns_settle_what_a_mark_means():
    for formula in (WAGES, "wage ~ age"):
        table = read(SAMPLES / "dotted_thousands.csv", formula=formula)
        assert values(table["wage"]) == values(CLEAN["wage"].round())
    assert column_of(['"3,484"'], separator=",", other="0.5") == [3484]
    assert column_of(["1"] * 6000 + ["3.000"], separator=";", other="0,5")[-1] == 3000
    with pytest.raises(InputError, match="two readings"):
        column_of(["3.484"], separator=";")
    with pytest.raises(InputError, match="holds '1,2'"):
        column_of(['"1,2"', "3"], separator=",", other="0.5")


def test_na_is_a_level_only_among_codes():
    assert column_of(["north", "NA", "south"]) == ["north", None, "south"]
    assert column_of(["YES", "NA", "NO"]) == ["YES", None, "NO"]
    for other in ("1", "NA"):  # nothing says how blanks are written, or R wrote them
        path = csv(f"y,x\n{other},EU\n1,NA\n2,AS\n")
        with pytest.raises(InputError, match=r"'NA' in line 3.*--no-default-na.*--na NA"):
            read(path, formula="y ~ x")
        assert values(read(path, "--no-default-na", "y ~ x")["x"]) == ["EU", "NA", "AS"]
        assert values(read(path, "--na NA", "y ~ x")["x"]) == ["EU", None, "AS"]


@pytest.mark.parametrize("term", ["C(x)", "factor(`x`)", "C(Q('x'), Sum)"])
def test_codes_that_differ_stay_apart(term):
    for codes in (["1.1", "1.10"], ["007", "7"], ["90071992547409921", "90071992547409922"]):
        assert column_of(codes, formula=f"y ~ {term}") == codes
    assert column_of(["10", "2", "-9"], "--na -9", f"y ~ {term}") == [10, 2, None]


def test_accents_have_one_spelling():
    assert column_of(["Zu\u0308rich", "Zürich"]) == ["Zürich"] * 2


def test_a_column_is_read_as_it_was_saved():
    def again(cells, saved, term="x"):
        return column_of(cells, formula=f"y ~ {term}", saved=pd.DataFrame({"x": saved, "y": 1}))

    assert again(["TRUE"], [True, False]) == [True]
    assert again(["NA"], ["EU", "NA"]) == ["NA"]
    assert again(["NA", "EU"], ["EU", None]) == [None, "EU"]
    assert again(["1.10"], ["1.1", "1.10"], "C(x)") == ["1.10"]
    assert again(["01", "2.0"], [1, 2], "C(x)") == [1, 2]
    with pytest.raises(InputError, match="spelled in two ways"):
        again(["1.1", "1.10"], [1.1, 2], "C(x)")


def test_the_formulas_say_which_columns_matter():
    needs = needs_of(
        "np.log(fam.inc) ~ . - id + bs(`a b`, df=4) + C(k)",
        "I(hours.fillna(0) > 0) ~ . - id - k + I(Q('x-1') == 'old')",
    )
    assert needs.names == {"fam.inc", "fam", "id", "a b", "k", "hours", "x-1"}
    assert (needs.factors, needs.left_out, needs.outcomes) == ({"k"}, {"id"}, {"fam.inc", "fam"})
    assert needs.uses("other")
    assert needs_of("y ~ . - id", "s ~ .").uses("id")
    assert not needs_of("y ~ x", "s ~ x").uses("other")


def test_error_cells_are_never_blanks_unless_declared():
    path = SAMPLES / "error_cells.xlsx"
    with pytest.raises(InputError, match="'wage' holds '#DIV/0!' in cell G2"):
        read(path, selection="~ age")
    assert read(path, "--na #DIV/0!")["wage"].isna().sum() == CLEAN["wage"].isna().sum() + 9
    assert_frame_equal(read(path, formula="age ~ bmi")[["age", "bmi"]], CLEAN[["age", "bmi"]])
    # With an indicator, the model refuses it only in a selected row.
    assert read(path, selection="I(hours > 0) ~ age")["wage"][0] == "#DIV/0!"


def test_a_sheet_as_people_type_it():
    rows = [
        [],
        [None, "Survey"],
        [None, "g", "x", "y"],
        [None, None, "cm", "kg"],
        [None, "a", 3.484, " NA "],
        [None, None, "2,5", 1],
        [None, "b", "#N/A", " 2 "],
        [],
        [None, "Source: a survey"],
    ]
    table = read(sheet(rows, ["B5:B6"]), formula="y ~ .")
    assert {name: values(column) for name, column in table.items()} == {
        "g": ["a", "a", "b"],
        "x": [3.484, 2.5, None],
        "y": [None, 1, 2],
    }
    assert table.index.tolist() == [1, 2, 3]


def test_a_number_that_a_spreadsheet_made_a_date():
    path = sheet([["y", "x"], [1, 2.5], [2, datetime.date(2024, 5, 1)], [3, 1.25]])
    with pytest.raises(InputError, match="date or time in cell B3"):
        read(path, formula="y ~ x")
    assert len(read(path, formula="y ~ 1")) == 3


def test_markers_match_single_precision_and_labelled_codes():
    for markers in ("--na 99.9 --na -9", "--na 99.9 --na refused"):
        table = read(SAMPLES / "narrow_types.dta", markers)
        assert table[["bmi", "kids"]].isna().sum().tolist() == [10, 6]
        assert table["kids"].cat.categories.tolist() == ["none", "one", "two", "three"]


def test_stata_years_are_numbers():
    years = pd.to_datetime(["1999", "2004"])
    path = stata({"y": [1, 2], "year": years}, convert_dates={"year": "ty"})
    assert read(path, formula="y ~ year")["year"].tolist() == [1999, 2004]


def test_a_label_that_two_values_share_matters_only_if_used():
    path = stata({"y": [1, 2], "x": [1, 2]}, value_labels={"x": {1: "other", 2: "other"}})
    assert len(read(path, formula="y ~ . - x")) == 2
    with pytest.raises(InputError, match="share the label 'other'"):
        read(path, formula="y ~ x")


@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([1, 2, 3, 4, 5], {1: "poor", 5: "excellent"}, [1, 2, 3, 4, 5]),
        ([-2, -1, 0, 1, 2], {-2: "left", 0: "centre", 2: "right"}, [-2, -1, 0, 1, 2]),
        ([0, 1], {1: "union"}, [0, 1]),
        ([87, 88, 89], {89: "89 or older"}, [87, 88, 89]),
        ([1, 2, 3, 4, 9], {1: "poor", 4: "good", 9: "k. A."}, [1, 2, 3, 4, "k. A."]),
        ([5, 6, 7, 8], {8: "weiß nicht"}, [5, 6, 7, "weiß nicht"]),
        ([-1, 0, 1, 2], {-1: "proxy"}, ["proxy", 0, 1, 2]),
        ([1, 2, 3, 4], {1: "bus", 2: "car", 3: "bike"}, ["bus", "car", "bike", "4"]),
    ],
)
def test_labels_for_only_some_values(codes, labels, expected):
    path = stata({"y": codes, "x": np.int8(codes)}, value_labels={"x": labels})
    assert read(path, formula="y ~ x")["x"].tolist() == expected


def test_a_scale_stays_numbers_in_rows_that_have_only_its_ends():
    path = stata({"x": [1, 5]}, value_labels={"x": {1: "poor", 5: "excellent"}})
    table = read(path, formula="y ~ x", saved=pd.DataFrame({"x": [1, 2, 3, 4, 5]}))
    assert table["x"].tolist() == [1, 5]


def test_parquet_with_long_codes_single_precision_and_an_unused_list():
    table = {"y": np.float32([99.9, 1]), "x": [2**53, 2**53 + 1], "z": [[1], [2, 3]]}
    pd.DataFrame(table).to_parquet("data.parquet")
    table = read("data.parquet", "--na 99.9", "y ~ C(x)")
    assert values(table["y"]) == [None, 1]
    assert table["x"].tolist() == ["9007199254740992", "9007199254740993"]
