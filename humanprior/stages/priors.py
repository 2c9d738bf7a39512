"""Build every prior of the study, for each seed."""

import functools
from dataclasses import fields

from humanprior.core.answers import Answers
from humanprior.core.atomic import replacing
from humanprior.core.checks import check_votes
from humanprior.experiments.prior_specs import AnyPrior, Evidence, PriorSpec, build_priors
from humanprior.io.store import Store
from humanprior.stages.common import Paths, param, run
from humanprior.stages.stored import outputs_of, read_classes, read_splits


def read_evidence(paths: Paths) -> Evidence:
    targets, classes = Store(paths.data("targets.zarr"), "targets"), read_classes(paths)
    votes = check_votes(targets["votes"], len(classes)) if "votes" in targets else None
    training = None
    if "train_votes" in targets:
        training = targets["train_votes"][:], targets["train_vote_labels"][:]
    arrays = functools.cache(lambda model, name: outputs_of(paths, model).read(name))
    answers = None
    if "answer_item" in targets:
        stored = {field.name: targets.read(f"answer_{field.name}") for field in fields(Answers)[1:]}
        answers = Answers(targets["votes"].shape[:2], **stored)  # type: ignore[arg-type]
    return Evidence(classes, targets["labels"][:], votes, arrays, training, answers)


def read_specs() -> dict[str, PriorSpec]:
    return param("study.priors", dict[str, AnyPrior])


def main() -> None:
    paths = Paths.active()
    priors = build_priors(read_specs(), read_evidence(paths), read_splits(paths))
    with replacing(paths.artifacts("priors")) as draft:
        for name, by_seed in priors.items():
            for seed, prior in by_seed.items():
                prior.save(draft / name / f"seed{seed}.prior")


if __name__ == "__main__":
    run(main)
