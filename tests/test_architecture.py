"""Imports point one way, as docs/architecture.md states."""

import ast
import graphlib
import re

import pytest

import rwnn as rw

from .support import ROOT, SMALL

PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
# Each row of the page's table may import the rows above it.
ORDER = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", PAGE, re.M)
# The public classes' methods reach these, inside the method.
UPWARD = {("model", "plots"), ("model", "pruning"), ("model", "io"), ("mlp", "plots")}


def imports():
    """Each import in the package: the module, the one it imports, and whether it is at the top level."""
    for path in (ROOT / "rwnn").rglob("*.py"):
        module = path.relative_to(ROOT / "rwnn").with_suffix("").parts
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level and module != ("__init__",):
                base = (*module[: len(module) - node.level], *filter(None, (node.module or "").split(".")))
                for alias in node.names:
                    is_module = ROOT.joinpath("rwnn", *base, f"{alias.name}.py").exists()
                    yield module, (*base, alias.name) if is_module else base, node in tree.body


def test_no_import_goes_against_the_stated_direction():
    against = [
        (module, imported)
        for module, imported, is_top_level in imports()
        if ORDER.index(imported[0]) > ORDER.index(module[0])
        and (is_top_level or (module[0], imported[0]) not in UPWARD)
    ]
    assert against == []


def test_no_modules_import_each_other_in_a_circle():
    graph = graphlib.TopologicalSorter()
    for module, imported, is_top_level in imports():
        if is_top_level:
            graph.add(module, imported)
    assert len(list(graph.static_order())) > 50


@pytest.mark.parametrize("fitter", [rw.rwnn, rw.ed_rwnn])
def test_every_public_attribute_of_a_model_is_documented(fitter):
    model = fitter("y ~ .", SMALL, 3)
    model.summary()
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [
        name for name in dir(model) if name[0] != "_" and not re.search(rf"[`. ]{name}[`,(\n]", manual)
    ] == []
    assert not hasattr(model, "fit")
