"""The README, the manual and the notebooks run, and the package imports lightly."""

import doctest
import inspect
import json
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

import rwnn as rw

from .support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
API = runpy.run_path(str(ROOT / "docs" / "build_api.py"))


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(code_of(page)), names)
    assert "rw" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_is_what_the_docstrings_say_and_each_has_an_example():
    assert API["PAGE"].read_text(encoding="utf-8") == API["page"](), "run python docs/build_api.py"
    assert [name for name, thing in API["documented"]() if ">>>" not in inspect.getdoc(thing)] == []


@pytest.mark.parametrize(
    ("name", "thing"), list(API["documented"]()), ids=[name for name, _ in API["documented"]()]
)
def test_the_examples_in_the_docstrings_give_what_they_show(name, thing, tmp_path):
    names = {"rw": rw, "np": np, "folder": tmp_path}
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, name, None, 0)
    assert (
        not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
        .run(examples)
        .failed
    )


@pytest.mark.parametrize("path", sorted((ROOT / "vignettes").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_stored_executed_and_still_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in cells)
    exec("\n".join("".join(cell["source"]) for cell in cells), {})


def test_the_formula_functions_need_no_heavy_library(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "matplotlib", "dask"]))  # importing these now fails
import rwnn
model = rwnn.bag_rwnn("y ~ .", rwnn.example_data, 5, "auto", B=2, control={"lnorm": "l1"})
model.summary(), model.reduce_network("relief").save("model")
rwnn.load("model").plot()
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "Plots need matplotlib: pip install" in result.stderr.splitlines()[-1]
