from dataclasses import replace

from humanprior.calibrators.registry import METHODS
from humanprior.study.settings import MethodEntry, Tuning


def test_a_new_method_gets_the_last_row_by_default(monkeypatch):
    before = list(Tuning().methods)
    monkeypatch.setitem(METHODS, "new", replace(METHODS["temperature"], name="new"))
    assert list(Tuning().methods) == [*before, "new"]
    assert Tuning().methods["new"] == MethodEntry(method="new")
