"""Fit the recommended calibrator on all held-out rows, and write its bundle."""

from pathlib import Path

from humanprior.core.findings import collecting, tell
from humanprior.data.diagnosis import refuse_to_ship
from humanprior.io.ownership import replacing_own
from humanprior.pipeline.bundle import BUNDLE, scores_flag, write_bundle, write_figures, write_model
from humanprior.pipeline.inputs import is_stored
from humanprior.pipeline.params import Paths, param, run, some_params
from humanprior.pipeline.stored import read_study
from humanprior.report.advice import Shipped
from humanprior.study.build import StudyDesign
from humanprior.study.experiments import evaluate
from humanprior.study.experiments.results import Results
from humanprior.study.recommend import recommend
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.shipping import refit, refit_for_review
from humanprior.study.tuning import plan, variant_of


def main() -> None:
    paths = Paths.active()
    study = read_study(paths)
    results = Results(
        {"evaluate": evaluate.EvaluationTables.read(paths.artifacts("tables", "evaluate"))}
    )
    tuning, design = param("tune", Tuning), some_params("study", StudyDesign)
    goal = param("ship", Shipping)
    if not goal.anyway:
        refuse_to_ship(results.evaluation.found, "`ship.anyway: true` in params.yaml")
    results = results.overridden(design.row_named(goal.method, tuning))
    chosen = variant_of(recommend(results.evaluation).method, plan(study, tuning, design.skip)[0])
    shipped = Shipped(Path(), scores_flag(study.featured), not is_stored(paths, study.featured))
    with collecting() as messages:
        fitted = (
            refit_for_review(study, chosen, goal)
            if goal.max_error or goal.review_share
            else refit(study, chosen)
        )
    tell(messages)
    results = results.with_warnings(messages)
    with replacing_own(paths.artifacts("bundle"), BUNDLE) as draft:
        draft.mkdir()
        write_bundle(draft, study, results, fitted, shipped)
        if shipped.has_model:
            write_model(paths, study.featured, draft / "model")
    write_figures(paths.artifacts("shipped"), results, fitted)


if __name__ == "__main__":
    run(main)
