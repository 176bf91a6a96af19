import re
import runpy
import shlex

import pytest
from conftest import ROOT, load

from pymc_heckbvs.command.main import main

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(snippet, namespace)
    assert namespace["result"].converged


@pytest.mark.parametrize("page", ["command.md", "tutorial.md"])
def test_shell_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load("rand.csv").to_csv("rand.csv", index=False)
    people = load("mroz.csv").rename(columns={"lfp": "works"})
    people[::2].to_csv("wages.csv", index=False)
    people[1::2].to_csv("applicants.csv", index=False)
    lines = re.findall(r"^heckbvs (.*)", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    assert {main(shlex.split(line, comments=True)) for line in lines} == {0}


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
