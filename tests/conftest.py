import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import humanprior
from tests.helpers import ROOT, simulate
from tests.reader.saved_files import CLASSES, IDS, PROBS, WORLD

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that no worker is left alone with one at the end."""
    slow = ("pipeline", "release", "report", "vision")
    items.sort(key=lambda item: item.path.parent.name not in slow)


@pytest.fixture(scope="session")
def mirror():
    """The folder of real data."""
    folder = os.environ.get("HUMANPRIOR_MIRROR")
    if not folder or not (ROOT / folder / "cifar10h-counts.npy").exists():
        if os.environ.get("REQUIRE_REAL_DATA"):
            pytest.fail(f"HUMANPRIOR_MIRROR is {folder!r}, which does not hold the real data.")
        pytest.skip("needs real data: set HUMANPRIOR_MIRROR to its folder (docs/contributing.md)")
    return (ROOT / folder).resolve()


@pytest.fixture(scope="session")
def data():
    return simulate()


@pytest.fixture
def files(tmp_path, monkeypatch, data):
    """The simulated arrays as .npy files in the current folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("logits", "probs", "labels", "votes", "features", "prior"):
        np.save(f"{name}.npy", getattr(data, name))
    return Path(tmp_path)


@pytest.fixture
def saved_probs(tmp_path, monkeypatch):
    """The clean scores of tests/reader/saved_files.py in the current folder."""
    monkeypatch.chdir(tmp_path)
    PROBS.assign(id=IDS)[["id", *CLASSES]].to_csv("probs.csv", index=False)
    np.save("probs.npy", WORLD.probs)


@pytest.fixture
def on_seen_rows():
    """For tests that score a calibrator on its own rows, since only the plumbing matters."""
    with humanprior.accept("seen-rows"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*seen-rows, was accepted")
        yield


@pytest.fixture
def cli(capsys):
    """Run the command in this process, and return its output if it ends with `status`."""
    from humanprior.cli.main import main

    def run(line, status=0, warning=None):
        try:
            with warnings.catch_warnings(action="always" if warning else None):
                code = main(line.split()) or 0
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed
        assert not warning or re.search(f"Warning: .*{warning}", printed.err), printed
        return printed.err if status else printed.out

    return run
