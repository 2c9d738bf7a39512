"""Fit the recommended calibrator on all held-out rows, and write its bundle."""

from pathlib import Path

from humanprior.experiments import evaluate
from humanprior.experiments.recommend import recommend
from humanprior.experiments.refit import refit, refit_for_review
from humanprior.experiments.results import Results
from humanprior.io.ownership import replacing_own
from humanprior.pipeline.bundle import BUNDLE, scores_flag, write_bundle
from humanprior.pipeline.params import Paths, param, run, some_params
from humanprior.pipeline.settings import Shipping
from humanprior.pipeline.stored import read_study
from humanprior.pipeline.stored_scores import is_stored
from humanprior.report.advice import Shipped
from humanprior.study.build import StudyDesign
from humanprior.study.settings import Tuning
from humanprior.study.tuning import plan


def main() -> None:
    paths = Paths.active()
    study = read_study(paths)
    results = Results(
        {"evaluate": evaluate.EvaluationTables.read(paths.artifacts("tables", "evaluate"))}
    )
    variants, _ = plan(study, param("tune", Tuning), some_params("study", StudyDesign).skip)
    chosen = {variant.label: variant for variant in variants}[recommend(results.evaluation).method]
    shipped = Shipped(Path(), scores_flag(study.featured), not is_stored(paths, study.featured))
    goal = param("ship", Shipping)
    fitted = (
        refit_for_review(study, chosen, goal.model_dump(exclude_none=True))
        if goal.max_error or goal.review_share
        else refit(study, chosen)
    )
    with replacing_own(paths.artifacts("bundle"), BUNDLE) as draft:
        draft.mkdir()
        write_bundle(draft, study, results, fitted, shipped)
        if shipped.has_model:
            # Here, since a study of stored scores never imports torch.
            from humanprior.pipeline.bundle_model import write_model

            write_model(paths, study.featured, draft / "model")


if __name__ == "__main__":
    run(main)
