"""Build every prior of the study, for each seed."""

from humanprior.io.atomic import replacing
from humanprior.io.samples import read_sample
from humanprior.io.splits import load_splits
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.questions import for_each_question
from humanprior.study.prior_specs import AnyPrior, build_priors


@for_each_question()
def main(paths: Paths) -> None:
    specs = param("study.priors", dict[str, AnyPrior])
    priors = build_priors(specs, read_sample(paths.sample), load_splits(paths.splits))
    with replacing(paths.priors) as draft:
        for name, by_seed in priors.items():
            for seed, prior in by_seed.items():
                prior.save(draft / name / f"seed{seed}.prior")


if __name__ == "__main__":
    run(main)
