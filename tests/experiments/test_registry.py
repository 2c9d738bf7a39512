"""A new experiment is a module, a line of the registry and a stage."""

import importlib
import sys

import humanprior.experiments
import pandas as pd
import pytest

import humanprior.report.sections
from humanprior.core.errors import InputError
from humanprior.paper import theory
from humanprior.pipeline import experiments, params
from humanprior.pipeline.experiments import read_results
from humanprior.report import contents
from humanprior.report.contents import sections_of
from humanprior.study.experiments import evaluate, registry
from tests.experiments.small_study import METHODS

TOY = """
from dataclasses import dataclass

import pandas as pd

from humanprior.study.experiments.base import Experiment, ResultTables
from humanprior.io.settings import Settings


class ToySettings(Settings):
    factor: int = 2


@dataclass(frozen=True)
class ToyTables(ResultTables):
    counts: pd.DataFrame


def run(tuned, settings):
    if settings.factor:
        return ToyTables(pd.DataFrame({"scaled_rows": [settings.factor * len(tuned.study.sample)]}))


EXPERIMENT = Experiment(run, ToyTables, ToySettings)
"""

SECTION = """
from humanprior.experiments import toy
from humanprior.report.document import Section


def section(results):
    return Section("Own toy", [f"It found {results.need(toy.ToyTables).counts.scaled_rows[0]}."])
"""


@pytest.fixture
def toy(files, monkeypatch):
    """Registers the toy experiment, with `evaluate` as the only other one."""
    for package in (humanprior.experiments, humanprior.report.sections):
        folder = files / package.__name__.rpartition(".")[2]
        folder.mkdir()
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    (files / "experiments/toy.py").write_text(TOY)
    added = importlib.import_module("humanprior.experiments.toy").EXPERIMENT
    monkeypatch.setattr(registry, "EXPERIMENTS", {"evaluate": evaluate.EXPERIMENT, "toy": added})
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    yield
    for package in (humanprior.experiments, humanprior.report.sections):
        sys.modules.pop(f"{package.__name__}.toy", None)
        vars(package).pop("toy", None)


@pytest.mark.filterwarnings("ignore::humanprior.core.errors.CalibrationWarning")
def test_compare_runs_it_with_its_params_and_shows_plain_tables(toy, cli, files):
    text = f"split: {{seeds: [1]}}\ntune: {{methods: {METHODS}}}\ntoy: {{factor: 3}}"
    (files / "mine.yaml").write_text(text)
    cli("compare --logits logits.npy --votes votes.npy --params mine.yaml --out out")
    report = (files / "out/report.md").read_text()
    assert "## Toy\n\nCounts.\n\n| Scaled rows |\n| --: |\n| 1800 |" in report
    assert "## Sweeps" not in report
    assert pd.read_csv(files / "out/tables/toy-counts.csv")["scaled_rows"].tolist() == [1800]


def test_the_runner_stores_it_and_its_own_section_shows_it(toy, tuned, files, monkeypatch):
    paths, given = params.Paths("small"), {"study": {"name": "small"}}
    monkeypatch.setattr(params, "_params", lambda: given)
    monkeypatch.setattr(experiments, "read_tuned", lambda _: tuned)
    evaluate.run(tuned).write(paths.artifacts("tables", "evaluate"))
    # As in a project whose dvc.yaml lacks the stage.
    without = [section.title for section in sections_of(read_results(paths))]

    experiments.run_experiment("toy")
    assert (files / "artifacts/small/tables/toy/counts.parquet").exists()
    (files / "sections/toy.py").write_text(SECTION)
    importlib.invalidate_caches()
    section = importlib.import_module("humanprior.report.sections.toy").section
    monkeypatch.setattr(contents, "_PLACED", (*contents._PLACED, (section, "toy")))
    *others, own = sections_of(read_results(paths))
    assert [section.title for section in others] == without
    assert (own.title, own.blocks) == ("Own toy", ["It found 1200."])

    given["toy"] = {"factor": 0}
    experiments.run_experiment("toy")
    assert [section.title for section in sections_of(read_results(paths))] == without


def test_a_folder_that_lacks_a_needed_table_is_an_error(tmp_path):
    pd.DataFrame({"alpha": [0.5]}).to_parquet(tmp_path / "theorem_1.parquet")
    with pytest.raises(InputError, match="missing or unknown tables: lemmas"):
        theory.TheoryTables.read(tmp_path)
