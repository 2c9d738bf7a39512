"""Read what the earlier stages stored, as the objects that experiments take."""

import functools
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from humanprior.core.types import Array
from humanprior.data.checks import check_votes
from humanprior.data.targets import Answers
from humanprior.decisions.saved import load_saved
from humanprior.io.store import Store
from humanprior.pipeline.params import Paths, param, some_params
from humanprior.study.build import StudyDesign, build_study
from humanprior.study.settings import Tuning
from humanprior.study.source import Source
from humanprior.study.splits import Split, load_splits
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned, plan, slug


def outputs_of(paths: Paths, model: str) -> Store:
    return Store(paths.artifacts("outputs", f"{model}.zarr"), "outputs")


def read_logits(paths: Paths, outputs: Store, key: str) -> Array:
    """For a data set with some of a head's classes, only their columns."""
    targets, logits = Store(paths.data("targets.zarr"), "targets"), outputs[f"{key}_logits"][:]
    wider = logits.shape[1] > len(targets["classes"]) and "head_columns" in targets
    return logits[:, targets["head_columns"][:]] if wider else logits


def read_source(paths: Paths, models: Sequence[str]) -> Source:
    targets = Store(paths.data("targets.zarr"), "targets")
    classes, votes, training, answers = tuple(targets["classes"][:].tolist()), None, None, None
    if "votes" in targets:
        votes = check_votes(targets["votes"], len(classes))
    if "train_votes" in targets:
        training = targets["train_votes"][:], targets["train_vote_labels"][:]
    if "answer_item" in targets:
        stored = {field.name: targets.read(f"answer_{field.name}") for field in fields(Answers)[1:]}
        answers = Answers((len(targets["votes"]), len(classes)), **stored)

    @functools.cache
    def arrays(model: str, name: str) -> Any:
        outputs = outputs_of(paths, model)
        return read_logits(paths, outputs, "test") if name == "test_logits" else outputs.read(name)

    return Source(
        classes,
        targets["labels"][:],
        votes,
        arrays,
        training,
        answers,
        models={model: outputs_of(paths, model).attributes["role"] for model in models},
        has_labels=targets.attributes.get("has_labels", True),
        simulated_votes=targets.attributes.get("simulated_votes", False),
        severity=targets.read("severity"),
        class_groups=targets.read("class_groups"),
        groups=targets.read("groups"),
    )


def read_splits(paths: Paths) -> dict[int, Split]:
    return load_splits(paths.artifacts("splits.zarr"))


def read_study(paths: Paths, block: str = "study") -> Study:
    """`block` is where params.yaml describes it: the active study, or else a preset."""
    design, splits = some_params(block, StudyDesign), read_splits(paths)
    priors = {
        name: {
            seed: load_saved(paths.artifacts("priors", name, f"seed{seed}.prior"))
            for seed in splits
        }
        for name in design.priors
    }
    return build_study(
        design, read_source(paths, param(f"{block}.models", list[str])), splits, priors
    )


def calibrator_file(backbone: str, seed: int, label: str) -> str:
    return f"{backbone}/seed{seed}/{slug(label)}.hpc"


def read_tuned(paths: Paths) -> Tuned:
    study = read_study(paths)
    tuning = param("tune", Tuning)
    variants, left_out = plan(study, tuning, some_params("study", StudyDesign).skip)
    fitted = {
        backbone: {
            seed: {
                v.label: load_saved(
                    paths.artifacts("calibrators", calibrator_file(backbone, seed, v.label))
                )
                for v in variants
            }
            for seed in study.splits
        }
        for backbone in study.backbones
    }
    by_label = {variant.label: variant for variant in variants}
    return Tuned(study, by_label, left_out, fitted, tuning.max_accuracy_drop)
