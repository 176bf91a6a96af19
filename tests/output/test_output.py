import io
import json
import re
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from conftest import REFERENCE, build, load, xs

import pymc_heckbvs as hb
from pymc_heckbvs.command.main import main

AWKWARD = "<b>$a_1$ & 5% | \\x</b>"
PLOTS = [
    "inclusion",
    "models",
    "size",
    "coefficients",
    "rho",
    "rho_curve",
    "convergence",
    "residuals",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward():
    data = hb.simulate(n=300, p=6, random_seed=1).rename(columns={"x5": AWKWARD, "y": "<script>"})
    return hb.HeckmanBVS("`<script>` ~ .", "s ~ . - x6", data).search(method="gibbs", random_seed=1)


def test_plots_show_the_tables(rand_result):
    pip, table = rand_result.inclusion["pip"], rand_result.coefficients()
    outcome, selection = rand_result.plot.inclusion().axes
    names = [text.get_text() for text in outcome.get_yticklabels()]
    assert [bar.get_width() for bar in selection.patches] == pip["selection"][names].tolist()
    dots = rand_result.plot.coefficients(per_sd=False).axes[0].collections[-1].get_offsets()
    assert dots[:, 0].tolist() == table["mean"]["outcome"].iloc[1:].tolist()
    bars = rand_result.plot.size().axes[0].patches
    mean_size = sum(bar.get_center()[0] * bar.get_height() for bar in bars)
    assert mean_size == pytest.approx(pip["outcome"].sum(), abs=0.05)
    width = rand_result.plot.models(5).axes[1].get_xlim()[1]
    assert width == pytest.approx(rand_result.top_models(5)["probability"].sum())


@pytest.mark.parametrize("terms", [[], xs(5)], ids=["no terms", "outcome only"])
def test_every_plot_draws_for_the_smallest_searches(data, terms):
    result = build(data, terms, []).search()
    for name in PLOTS:
        image = io.BytesIO()
        getattr(result.plot, name)().savefig(image, format="svg")
        assert image.tell() > 1000


def test_many_long_names_stay_apart():
    data = hb.simulate(n=600, p=100, random_seed=1)
    data = data.rename(
        columns={
            f"x{j}": f"household income, wave {j}, in $ per adult, winsorised"
            for j in range(1, 101)
        }
    )
    figure = hb.HeckmanBVS("y ~ .", "s ~ .", data).search(random_seed=1).plot.inclusion()
    figure.canvas.draw()
    labels = figure.axes[0].get_yticklabels()
    assert len({label.get_text() for label in labels}) == 40
    assert min(label.get_window_extent().x0 for label in labels) >= 0


def test_the_report_is_self_contained_and_keeps_names_as_text(awkward, tmp_path):
    awkward.report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not {tag for tag, _ in page.tags} & {"script", "link", "b", "a"}
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(images) == len(PLOTS)
    assert all(source.startswith("data:image/png;base64,") for source in images)
    for expected in (AWKWARD, "s ~ . - x6", "paired equations", "Seed1", hb.__version__):
        assert expected in page.text
    assert repr(awkward.selection_bias()) in page.text
    assert plt.get_fignums() == []


def test_the_report_says_what_it_cannot_show(data, tmp_path):
    data["x1"] = data["x1"].where(data["s"] == 1)
    with pytest.warns(hb.SearchWarning):
        result = build(data, xs(1, 2, 6), xs(2, 6)).search(sweeps=10, tolerance=1e-6, random_seed=1)
    result.report(tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert text.index("has not converged") < text.index("Findings")
    assert "mean cannot be estimated. The outcome covariate 'x1' is blank" in text


def test_tables_for_papers(awkward):
    latex, markdown = hb.to_latex(awkward.table()), hb.to_markdown(awkward.table())
    assert r"\textless{}b\textgreater{}\$a\_1\$ \& 5\% \textbar{} \textbackslash{}x" in latex
    assert r"\multicolumn{3}{c}{Outcome}" in latex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines()[6:-2]} == {6}
    assert r"\<b\>\$a\_1\$ \& 5% \| \\x" in markdown
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()} == {8}
    row = awkward.coefficients().loc["outcome", "x4"]
    assert f"| x4 | 1.000 | {row['mean']:.3f} | ({row['sd']:.3f}) |" in markdown


def test_estimates_are_rounded_by_their_errors():
    table = pd.DataFrame(
        {"mean": [-4.5678e-6, 12345.6], "sd": [1.23e-6, 432.1], "pip": [0.12345, np.nan]}
    )
    assert hb.to_markdown(table).splitlines()[2:] == [
        "| -0.0000046 | 0.0000012 | 0.123 |",
        "| 12346 | 432 |  |",
    ]


def test_the_command_from_a_file_to_predictions_and_a_report(tmp_path, capsys):
    data, saved, page = load("simulated_a.csv"), tmp_path / "result.nc", tmp_path / "one.html"
    formulas = ["--outcome", "y ~ x4 + x5", "--selection", "s ~ x5", "--seed", "1"]
    select = ["select", str(REFERENCE / "simulated_a.csv"), *formulas]
    assert main([*select, "--save", str(saved), "--report", str(page)]) == 0
    result = hb.HeckmanBVS("y ~ x4 + x5", "s ~ x5", data).search(random_seed=1)
    assert capsys.readouterr().out == f"{result}\n"

    assert main(["report", str(saved), str(tmp_path / "two.html")]) == 0
    assert (tmp_path / "two.html").read_bytes() == page.read_bytes()
    data[["x5"]].head().to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(saved), str(tmp_path / "new.csv"), "--kind", "probability"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="row")
    np.testing.assert_allclose(printed, result.predict(data.head(), "probability"))
    (tmp_path / "new.csv").write_text("x5\n1\n\n2\n")
    assert main(["predict", str(saved), str(tmp_path / "new.csv"), "--kind", "mills"]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["row"].tolist() == [1, 3]
    assert main(["coefficients", str(saved), "--format", "json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["mean"] for row in rows] == result.coefficients()["mean"].tolist()
    assert main(["coefficients", str(saved), "--format", "markdown"]) == 0
    assert capsys.readouterr().out == hb.to_markdown(result.coefficients()) + "\n"

    before = saved.read_bytes()
    for words, cause in [
        (["report", str(saved), str(saved)], "named twice"),
        (["predict", str(saved), str(tmp_path / "new.csv")], "no column 'x4'"),
        (["predict", str(page)], "not a saved result"),
        ([*select, "--save", str(tmp_path)], "it is a folder"),
    ]:
        assert main(words) == 2
        assert cause in capsys.readouterr().err
    assert saved.read_bytes() == before
