"""Read what the earlier stages stored, as the objects that experiments take."""

from dataclasses import fields

import numpy as np

from humanprior.calibrators.base import exact_log_softmax
from humanprior.core.sample import Sample, make_sample
from humanprior.core.types import Array, Target
from humanprior.experiments.specs import Tuning
from humanprior.experiments.splits import Split
from humanprior.experiments.study import Study
from humanprior.experiments.tuning import Tuned, plan, slug
from humanprior.io.store import Store
from humanprior.loading import load
from humanprior.stages.common import Paths, param


def outputs_of(paths: Paths, model: str) -> Store:
    return Store(paths.artifacts("outputs", f"{model}.zarr"), "outputs")


def read_classes(paths: Paths) -> tuple[str, ...]:
    return tuple(Store(paths.data("images.zarr"), "images")["classes"][:].tolist())


def read_logits(paths: Paths, outputs: Store, key: str) -> Array:
    """For a data set with some of a head's classes, only their columns."""
    images, logits = Store(paths.data("images.zarr"), "images"), outputs[f"{key}_logits"][:]
    wider = logits.shape[1] > len(images["classes"]) and "head_columns" in images
    return logits[:, images["head_columns"][:]] if wider else logits


def read_splits(paths: Paths) -> dict[int, Split]:
    store = Store(paths.artifacts("splits.zarr"), "splits")
    parts = zip(*(store[part.name][:] for part in fields(Split)), strict=True)
    return {int(seed): Split(*rows) for seed, rows in zip(store["seeds"][:], parts, strict=True)}


def read_study(paths: Paths) -> Study:
    targets, classes = Store(paths.data("targets.zarr"), "targets"), read_classes(paths)
    labels, votes = targets["labels"][:], targets.read("votes")
    encoder: str | None = param("study.features", str | None)
    features = None if encoder is None else outputs_of(paths, encoder)["test_features"][:]

    def sample(model: str, logits: Array | None = None) -> Sample:
        logits = read_logits(paths, outputs_of(paths, model), "test") if logits is None else logits
        sources = {"logits": f"The output of {model}"}
        return make_sample(
            logits, labels, votes=votes, features=features, classes=classes, sources=sources
        )

    roles = {m: outputs_of(paths, m).attributes["role"] for m in param("study.models", list[str])}
    backbones = {name: sample(name) for name, role in roles.items() if role == "backbone"}
    rivals = {name: sample(name) for name, role in roles.items() if role == "rival"}
    if members := param("study.ensemble", list[str]):
        each = [exact_log_softmax((backbones | rivals)[name].logits[:]) for name in members]
        rivals["ensemble"] = sample("ensemble", np.logaddexp.reduce(each))
    target: Target = param("study.target", Target)
    splits = read_splits(paths)
    priors = {
        name: {seed: load(paths.artifacts("priors", name, f"seed{seed}.prior")) for seed in splits}
        for name in param("study.priors", dict)
    }
    main, proxy = param("study.main_prior", str), param("study.proxy_prior", str | None)
    return Study(paths.study, backbones, splits, target, priors, main, proxy, rivals)


def calibrator_file(backbone: str, seed: int, label: str) -> str:
    return f"{backbone}/seed{seed}/{slug(label)}.hpc"


def read_tuned(paths: Paths) -> Tuned:
    study = read_study(paths)
    variants, left_out = plan(study, param("tune", Tuning), param("study.skip", list[str]))
    fitted = {
        backbone: {
            seed: {
                v.label: load(
                    paths.artifacts("calibrators", calibrator_file(backbone, seed, v.label))
                )
                for v in variants
            }
            for seed in study.splits
        }
        for backbone in study.backbones
    }
    return Tuned(study, {variant.label: variant for variant in variants}, left_out, fitted)
