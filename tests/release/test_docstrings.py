"""Every public name documents its arguments and result, and has an example that runs."""

import doctest
import inspect
import re
import shutil
from operator import attrgetter

import pytest

import humanprior
from tests.helpers import ROOT

PAGE = (
    (ROOT / "docs/reference.md").read_text().partition("## What is public")[2].partition("\n## ")[0]
)
MEMBERS = [
    f"{owner}.{method}"
    for owner, methods in re.findall(r"^\| `(\w+)` \|(.*?)\|", PAGE, re.MULTILINE)
    for method in re.findall(r"`(\w+)`", methods)
]
every_name = pytest.mark.parametrize("name", [*humanprior.__all__, *MEMBERS])


def section(text, heading):
    found = re.search(rf"^{heading}\n-+\n(.*?)(\n\n|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def test_the_manual_lists_the_public_methods():
    assert {"Calibrator.fit", "ConformalSets.predict_sets", "Prior.top_k"} <= set(MEMBERS)


@every_name
def test_the_arguments_and_the_result_are_described(name):
    value = attrgetter(name)(humanprior)
    text = inspect.cleandoc(value.__doc__)
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    signature = inspect.Signature() if is_error else inspect.signature(value)
    entries = re.findall(r"^(\S.*?)(?: : (.*))?$", section(text, "Parameters"), re.MULTILINE)
    described = [name.strip("*") for names, _ in entries for name in names.split(", ")]
    assert described == [name for name in signature.parameters if name != "self"]
    if inspect.isfunction(value) and signature.return_annotation is not None:
        assert section(text, "Returns")
    kinds = [kind for _, kind in entries] + section(text, "Returns").splitlines()[:1]
    assert [kind for kind in kinds if "array" in kind and "shape" not in kind] == []


@every_name
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name == "predict":
        shutil.copytree(ROOT / "tests/frozen/bundle-v1-with-model", tmp_path, dirs_exist_ok=True)
    text = section(inspect.cleandoc(attrgetter(name)(humanprior).__doc__), "Examples")
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    assert any(step.want for step in example.examples)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
