"""Fit the calibrator that is shipped, with its decisions, and write its bundle."""

from dataclasses import replace
from pathlib import Path

from humanprior.io.ownership import replacing_own
from humanprior.pipeline.bundle import (
    BUNDLE,
    join_bundles,
    shipped_at,
    write_bundle,
    write_figures,
    write_model,
)
from humanprior.pipeline.params import Paths, leave_empty, param, run, some_params
from humanprior.pipeline.questions import for_each_question
from humanprior.pipeline.stored import read_copies, read_tuned
from humanprior.study.build import StudyDesign
from humanprior.study.experiments.evaluate import EvaluationTables
from humanprior.study.experiments.rehearsal import RehearsalTables
from humanprior.study.experiments.results import Results
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.shipping import Fitted, ship
from humanprior.vision.corruptions.settings import FittedShift


@for_each_question(join_bundles)
def main(paths: Paths) -> Fitted:
    goal, tuning = param("ship", Shipping), param("tune", Tuning)
    tuned, design = read_tuned(paths), some_params("study", StudyDesign)
    study, tables = tuned.study, EvaluationTables.read(paths.tables("evaluate"))
    results = Results({"evaluate": tables})
    named = design.row_named(goal.method, tuning, results.about.has_votes)
    results = replace(results, override=named)
    shipped = shipped_at(Path(), paths, study.featured)
    if shipped.has_model and goal.damage:
        clean_copies = param("shift", FittedShift).clean_copies
        fitted, results = ship(tuned, results, goal, read_copies(paths), clean_copies)
    else:
        fitted, results = ship(tuned, results, goal)
    with replacing_own(paths.bundle, BUNDLE) as draft:
        draft.mkdir()
        write_bundle(draft, study, results, fitted, shipped)
        if shipped.has_model:
            write_model(paths, study.featured, draft / "model")
    write_figures(paths, results, fitted)
    if expected := results.get(RehearsalTables):
        expected.write(paths.tables("rehearsal"))
    else:
        leave_empty(paths.tables("rehearsal"))
    return fitted


if __name__ == "__main__":
    run(main)
