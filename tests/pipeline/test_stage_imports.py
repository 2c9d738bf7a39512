"""What a stage imports decides which edits run it again."""

import pytest

from humanprior.pipeline.versions import imported_names
from tests.helpers import ROOT

LATER = {"calibrators", "study", "report", "crowd", "priors"}


def folders_imported_by(stage):
    """The package's folders that a script imports, also indirectly or inside a function."""
    found, waiting = set(), [ROOT / f"stages/{stage}.py"]
    while waiting:
        if (file := waiting.pop()) not in found and file.is_file():
            found.add(file)
            ours = (name for name in imported_names(file) if name.startswith("humanprior."))
            waiting += [ROOT / f"{name.replace('.', '/')}.py" for name in ours]
    return {file.relative_to(ROOT).parts[1] for file in found}


@pytest.mark.parametrize(
    "stage", ["download", "prepare", "weights", "extract", "extract_damage", "extract_shift"]
)
def test_the_stages_up_to_extraction_import_no_method_study_or_report(stage):
    folders = folders_imported_by(stage)
    assert "io" in folders
    assert not folders & LATER


def test_tuning_imports_no_report_and_nothing_of_the_paper():
    folders = folders_imported_by("tune")
    assert "study" in folders
    assert not folders & {"report", "paper"}


def test_only_the_stages_import_the_paper():
    package = ROOT / "humanprior"
    importers = {
        file.relative_to(package).parts[0]
        for file in package.rglob("*.py")
        if any(name.startswith("humanprior.paper") for name in imported_names(file))
    }
    assert importers == {"paper", "stages"}
