"""Read the stored tables of a study's experiments."""

import json
from collections.abc import Iterable
from dataclasses import replace

from humanprior.core.errors import InputError
from humanprior.decisions.saved import load_saved
from humanprior.pipeline.params import MANIFEST, Paths
from humanprior.study.experiments import conformal, consensus, evaluate, examples, shift, timing
from humanprior.study.experiments.base import ResultTables
from humanprior.study.experiments.rehearsal import RehearsalTables
from humanprior.study.experiments.results import Results

_TABLES: dict[str, type[ResultTables]] = {
    "evaluate": evaluate.EvaluationTables,
    "conformal": conformal.ConformalTables,
    "examples": examples.ExampleTables,
    "timing": timing.TimingTables,
    "consensus": consensus.ConsensusTables,
}


def read_results(
    paths: Paths, shifted_models: Iterable[str] = (), **others: type[ResultTables]
) -> Results:
    """By name, and never by listing the folder, which may hold a removed model's tables."""
    found = {name: kind.read(paths.tables(name)) for name, kind in (_TABLES | others).items()}
    if found["evaluate"] is None:
        raise InputError(
            f"The {paths.study} study has no results here. Run: make run STUDY={paths.study}"
        )
    shifted = (paths.tables(f"shift-{model}") for model in shifted_models)
    return Results(found).plus("shift", shift.ShiftTables.read(*shifted))


def as_shipped(paths: Paths, results: Results) -> Results:
    """Add what the ship stage decided and found."""
    bundle = paths.bundle
    held = json.loads((bundle / MANIFEST).read_text(encoding="utf-8"))
    is_fixed = held["reason"] in ("override", "promise", "damage", "people")
    return replace(
        results.plus("rehearsal", RehearsalTables.read(paths.tables("rehearsal"))),
        override=held["method_for_clean"] if is_fixed else None,
        reason=held["reason"],
        found_in_fit=load_saved(bundle).findings_,
    )
