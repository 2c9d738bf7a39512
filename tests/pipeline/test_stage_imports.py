"""What a stage imports decides which edits run it again."""

import pytest

from humanprior.pipeline.versions import imported_names
from humanprior.study.experiments.registry import EXPERIMENTS
from tests.helpers import ROOT

LATER = {"calibrators", "study", "experiments", "report", "crowd", "priors"}


def folders_imported_by(stage):
    """The package's folders that a script imports, also indirectly or inside a function."""
    found, waiting = set(), [ROOT / f"stages/{stage}.py"]
    while waiting:
        if (file := waiting.pop()) not in found and file.is_file():
            found.add(file)
            ours = (name for name in imported_names(file) if name.startswith("humanprior."))
            waiting += [ROOT / f"{name.replace('.', '/')}.py" for name in ours]
    return {file.relative_to(ROOT).parts[1] for file in found}


@pytest.mark.parametrize("stage", ["download", "prepare", "weights", "extract", "extract_shift"])
def test_the_stages_up_to_extraction_import_no_method_study_or_report(stage):
    folders = folders_imported_by(stage)
    assert "io" in folders
    assert not folders & LATER


def test_tuning_imports_no_experiment_or_report():
    assert folders_imported_by("tune") & LATER == LATER - {"experiments", "report"}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_has_a_stage(name):
    script = ROOT / "stages" / f"{'experiments' if name == 'consensus' else name}.py"
    assert f'"{name}")' in script.read_text()
