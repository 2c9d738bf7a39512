"""A name that another module uses has no leading underscore."""

import ast

import pytest

from tests.helpers import ROOT

# Documented members of the standard library's named tuples.
NOT_PRIVATE = {"_asdict", "_fields", "_replace"}


def foreign_private_names(source):
    """Private names that are used and not defined. A hook counts as defined only on self."""
    nodes = list(ast.walk(ast.parse(source)))
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        if isinstance(getattr(node, "ctx", None), ast.Store):
            defined.add(getattr(node, "attr", getattr(node, "id", None)))
    found = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.Attribute):
            on_self = ast.unparse(node.value) in ("self", "super()")
            if node.attr not in defined or (node.attr in ("_fit", "_forward") and not on_self):
                found.append(node.attr)
    return {name for name in found if name[0] == "_" and name[-2:] != "__"} - NOT_PRIVATE


@pytest.mark.parametrize(
    "source", ["from a import _b", "prior._mix(p)", "def _fit(self): self.inner._fit()"]
)
def test_the_check_sees_a_private_use(source):
    assert foreign_private_names(source)


def test_no_private_member_is_used_across_modules():
    folders = ("humanprior", "stages", "benchmarks")
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    found = {str(path): foreign_private_names(path.read_text()) for path in paths}
    assert {path: names for path, names in found.items() if names} == {}
