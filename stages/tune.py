"""Fit and save a calibrator for each backbone, seed and method."""

from humanprior.io.atomic import replacing
from humanprior.pipeline.params import Paths, param, run, some_params
from humanprior.pipeline.questions import for_each_question
from humanprior.pipeline.stored import calibrator_file, read_study
from humanprior.study.build import StudyDesign
from humanprior.study.settings import Tuning
from humanprior.study.tuning import plan, tune


@for_each_question()
def main(paths: Paths) -> None:
    study = read_study(paths)
    variants, _ = plan(study, param("tune", Tuning), some_params("study", StudyDesign).skip)
    fitted = tune(study, variants)
    with replacing(paths.calibrators) as draft:
        for backbone, by_seed in fitted.items():
            for seed, calibrators in by_seed.items():
                for label, calibrator in calibrators.items():
                    calibrator.save(draft / calibrator_file(backbone, seed, label))


if __name__ == "__main__":
    run(main)
