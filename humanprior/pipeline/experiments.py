"""Run a study's experiments, and read their stored tables."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from humanprior.core.errors import InputError
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import MANIFEST, Paths, param
from humanprior.pipeline.stored import read_tuned
from humanprior.study.experiments import registry, shift
from humanprior.study.experiments.results import Results


def folder_of(paths: Paths, name: str) -> Path:
    # Released projects call the stage of `consensus` "experiments", and track this folder.
    return paths.artifacts("tables", "experiments/consensus" if name == "consensus" else name)


def run_experiment(name: str) -> Any:
    """Run a registered experiment on the active study, and store and return its tables.

    If the study lacks what the experiment needs, its folder is left empty and the result is None.
    """
    paths, experiment = Paths.active(), registry.EXPERIMENTS[name]
    settings = param(name, experiment.settings) if experiment.settings else None
    result = experiment.run(read_tuned(paths), settings)
    write_tables(folder_of(paths, name), result.by_name() if result else {})
    return result


def _as_shipped(paths: Paths, results: Results) -> Results:
    """Add what the ship stage decided and found, where the bundle is of these results."""
    manifest = paths.artifacts("bundle", MANIFEST)
    held = json.loads(manifest.read_text(encoding="utf-8")) if manifest.is_file() else {}
    rows = set(results.evaluation.summary["method"])
    if held.get("model") != results.about.featured or held["method"] not in rows:
        return results
    chosen = held["method"] if held.get("overridden") else None
    return results.overridden(chosen).with_warnings(held.get("warnings", ()))


def read_results(paths: Paths, shifted_models: Iterable[str] = ()) -> Results:
    """By name, and never by listing the folder, which may hold a removed model's tables."""
    found = {
        name: experiment.tables.read(folder_of(paths, name))
        for name, experiment in registry.EXPERIMENTS.items()
    }
    if found["evaluate"] is None:
        raise InputError(
            f"The {paths.study} study has no results here. Run: make run STUDY={paths.study}"
        )
    shifted = (paths.artifacts("tables", f"shift-{model}") for model in shifted_models)
    return _as_shipped(paths, Results(found).plus("shift", shift.ShiftTables.read(*shifted)))
