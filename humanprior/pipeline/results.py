"""All of a study's stored results."""

from collections.abc import Iterable
from pathlib import Path

from humanprior.errors import InputError
from humanprior.experiments import registry, shift
from humanprior.experiments.results import Results
from humanprior.pipeline.params import Paths


def _folder_of(paths: Paths, experiment: str) -> Path:
    shared = ["experiments"] if experiment in registry.WITHOUT_OWN_STAGE else []
    return paths.artifacts("tables", *shared, experiment)


def read_results(paths: Paths, shifted_models: Iterable[str] = ()) -> Results:
    """By name, and never by listing the folder, which may hold a removed model's tables."""
    found = {
        name: registry.result_of(name).read(_folder_of(paths, name))
        for name in registry.EXPERIMENTS
    }
    if found["evaluate"] is None:
        raise InputError(
            f"The {paths.study} study has no results here. Run: make run STUDY={paths.study}"
        )
    shifted = (paths.artifacts("tables", f"shift-{model}") for model in shifted_models)
    return Results(found).plus("shift", shift.ShiftTables.read(*shifted))
