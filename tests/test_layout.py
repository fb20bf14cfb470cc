"""What is public, and the rules for names that no linter checks."""

import ast
import re
from collections import defaultdict
from importlib import import_module

import pytest

from tests.support import ROOT
from tools.contracts import is_public

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("agenarc/**/*.py"))
}
PUBLIC = [name for name in SOURCES if is_public(name) and "._base" not in name]


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, kind)]


def test_the_public_names_are_those_that_were_pinned():
    pinned = re.findall(r"^(\S+):((?:\n  .*)+)", (ROOT / "tests/public.txt").read_text(), re.M)
    found = {name: sorted(import_module(name).__all__) for name in PUBLIC}
    assert found == {module: sorted(names.split()) for module, names in pinned}


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_loads(name):
    module = import_module(name)
    assert [public for public in module.__all__ if not hasattr(module, public)] == []


@pytest.mark.parametrize("folder", ["labs", "examples", "agenarc/cases/starter_files"])
def test_what_users_copy_imports_only_what_is_public(folder):
    private = []
    for path in (ROOT / folder).rglob("*.py"):
        plain = [(a.name, None) for node in nodes(path, ast.Import) for a in node.names]
        named = [(n.module, a.name) for n in nodes(path, ast.ImportFrom) for a in n.names]
        private += [
            (path.name, module, name)
            for module, name in plain + named
            if module and module.partition(".")[0] == "agenarc"
            if module not in PUBLIC or (name and name not in import_module(module).__all__)
        ]
    assert private == []


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, path in SOURCES.items():
        for definition in nodes(path, ast.ClassDef):
            homes[definition.name.lstrip("_")].append(module)
    del homes["Settings"]  # one idea: each node type has its own, as `Operator.Settings`
    # Each is a public name: what an operator is given of a flow's run, and a check of a case's.
    assert sorted(homes.pop("Run")) == ["agenarc.cases.checks.evidence", "agenarc.engine.contract"]
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
