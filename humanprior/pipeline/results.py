"""All of a study's stored results."""

import json
from collections.abc import Iterable
from pathlib import Path

from humanprior.errors import InputError
from humanprior.experiments import registry, shift
from humanprior.experiments.results import Results
from humanprior.pipeline.params import MANIFEST, Paths


def _folder_of(paths: Paths, experiment: str) -> Path:
    shared = ["experiments"] if experiment in registry.WITHOUT_OWN_STAGE else []
    return paths.artifacts("tables", *shared, experiment)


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
        name: registry.result_of(name).read(_folder_of(paths, name))
        for name in registry.EXPERIMENTS
    }
    if found["evaluate"] is None:
        raise InputError(
            f"The {paths.study} study has no results here. Run: make run STUDY={paths.study}"
        )
    shifted = (paths.artifacts("tables", f"shift-{model}") for model in shifted_models)
    return _as_shipped(paths, Results(found).plus("shift", shift.ShiftTables.read(*shifted)))
