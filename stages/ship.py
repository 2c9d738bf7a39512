"""Fit the recommended calibrator on all held-out rows, and write its bundle."""

from pathlib import Path

from humanprior.io.ownership import replacing_own
from humanprior.pipeline.bundle import BUNDLE, shipped_at, write_bundle, write_figures, write_model
from humanprior.pipeline.params import Paths, param, run, some_params
from humanprior.pipeline.stored import read_study
from humanprior.study.build import StudyDesign
from humanprior.study.experiments.evaluate import EvaluationTables
from humanprior.study.experiments.results import Results
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.shipping import ship
from humanprior.study.tuning import plan


def main() -> None:
    paths, goal, tuning = Paths.active(), param("ship", Shipping), param("tune", Tuning)
    study, design = read_study(paths), some_params("study", StudyDesign)
    tables = EvaluationTables.read(paths.tables("evaluate"))
    results = Results({"evaluate": tables}, design.row_named(goal.method, tuning))
    fitted, results = ship(study, plan(study, tuning, design.skip)[0], results, goal)
    shipped = shipped_at(Path(), paths, study.featured)
    with replacing_own(paths.artifacts("bundle"), BUNDLE) as draft:
        draft.mkdir()
        write_bundle(draft, study, results, fitted, shipped)
        if shipped.has_model:
            write_model(paths, study.featured, draft / "model")
    write_figures(paths.artifacts("shipped"), results, fitted)


if __name__ == "__main__":
    run(main)
