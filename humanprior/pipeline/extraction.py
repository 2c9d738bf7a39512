"""Extract a model's outputs on the clean and the corrupted images, with its probe if any."""

import hashlib
import json
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from humanprior.core.blocks import evenly_spaced
from humanprior.core.errors import InputError, listing
from humanprior.core.probe import ProbeLogits, fit_probe
from humanprior.core.types import Array
from humanprior.io import store
from humanprior.io.atomic import checksum
from humanprior.pipeline.inputs import asked_precision
from humanprior.pipeline.params import Cluster, Paths, given, param, work_folder
from humanprior.pipeline.versions import stage_version
from humanprior.vision.corruptions.copies import Damaged, plan_copies
from humanprior.vision.corruptions.sets import shifted_sets
from humanprior.vision.corruptions.settings import FittedShift, ScoredShift
from humanprior.vision.extract.cluster import on_cluster
from humanprior.vision.extract.extraction import Writer, extracting
from humanprior.vision.extract.precision import SAMPLE, automatic
from humanprior.vision.extract.shards import Job, write_shard, write_shards
from humanprior.vision.images import Chosen, Images, class_prompts, has_split, open_split
from humanprior.vision.models.network import Network
from humanprior.vision.specs import DESCRIPTION, Extraction, read_spec

T = TypeVar("T")


def _hash_of(folder: Path, *parts: Any) -> str:
    return hashlib.sha256("\n".join(map(str, [*parts, checksum(folder)])).encode()).hexdigest()


def where_extracting(folder: Path, work: Callable[[], T]) -> T:
    """Do some work on the device that extracts: here, or on a worker that can see `folder`."""
    if (address := param("cluster", Cluster).scheduler) is None:
        return work()
    code = partial(stage_version, "extract")
    [result] = on_cluster(address, code, folder, operator.call, [work])
    return result


def extraction_of(paths: Paths, model: str) -> Extraction:
    """Return the settings of `extract:`, with a precision chosen in place of `auto`."""
    settings, precision = param("extract", Extraction), asked_precision()
    if precision == "auto":
        images = open_split(paths.data("images.zarr"), "test", paths.inputs)
        sample = Chosen(images, evenly_spaced(len(images), SAMPLE)).open(slice(None))
        weights = paths.data("weights", model).absolute()
        load = partial(Network.load, weights, paths.inputs.absolute())
        choose = partial(automatic, model, load, settings, sample)
        precision = where_extracting(weights, choose)
    return settings.model_copy(update={"precision": precision})


def make_job(
    stage: str, paths: Paths, model: str, extraction: Extraction, settings: Any = None
) -> Job:
    """The side folder is named after everything that could change the result.

    `settings` are those that choose or alter the images, which each image's own key covers.
    """
    weights = paths.data("weights", model)
    # The weights' folder also records the preprocessing, and the model's own files and libraries.
    code = stage_version(stage), version("torch")
    recipe = _hash_of(weights, *code, extraction)
    key = _hash_of(paths.data("images.zarr"), recipe, settings)[:16]
    side = work_folder() / stage / paths.study / model / key
    return Job(weights.absolute(), paths.inputs.absolute(), extraction, recipe, side)


def shard_writer(stage: str, job: Job) -> Writer:
    address = param("cluster", Cluster).scheduler
    if address is None:
        return write_shards
    return partial(on_cluster, address, partial(stage_version, stage), job.store, write_shard)


def write_outputs(paths: Paths, name: str) -> None:
    images = paths.data("images.zarr")
    job = make_job("extract", paths, name, extraction_of(paths, name))
    spec, prepared = read_spec(job.model), store.Store(images, "images")
    classes, labels = class_prompts(prepared), prepared.read("train_labels")
    splits = [split for split in spec.extracted_splits if has_split(images, split)] or ["test"]
    sets = {str(split): open_split(images, split, job.inputs) for split in splits}
    if "train" in sets:
        rows = evenly_spaced(len(labels), spec.train_images or len(labels))
        sets["train"], labels = Chosen(sets["train"], rows), labels[rows]
    if spec.probe and (absent := np.delete(classes, [] if labels is None else labels)).size:
        raise InputError(
            f"{name} needs a linear probe, but there are no training images of {listing(absent)}. "
            "Add some to study.data."
        )
    out = paths.outputs(name)
    with extracting(job, sets, out, shard_writer("extract", job)) as draft:
        store.set_attributes(draft, {"role": spec.role})
        if "train" in sets:
            store.add_array(draft / "train_labels", labels)
        if spec.probe:
            head = fit_probe(store.StoredArray(draft / "train_features")[:], labels)
            store.add_array(draft / "probe", head)
            store.add_array(
                draft / "test_logits", ProbeLogits(store.StoredArray(draft / "test_features"), head)
            )
        # With these, the command can read the store as it reads a user's file.
        if "test" in sets and "test_files" in prepared:
            store.add_array(draft / "test_ids", prepared["test_files"][:])
        logits = draft / "test_logits"
        if logits.exists() and store.StoredArray(logits).shape[1] == len(classes):
            store.add_array(draft / "classes", classes)
        elif "head_columns" in prepared:
            store.add_array(draft / "head_columns", prepared["head_columns"])
        if spec.library == "open_clip":
            clip: Any = Network.load(job.model, job.inputs).members[0]
            names = prepared["wordnet_ids"][:] if "wordnet_ids" in prepared else classes
            store.add_array(draft / "class_embeddings", clip.embed_classes(names.tolist()))


def _given(section: str, *keys: str) -> dict[str, Any]:
    return {key: value for key in keys if (value := given(f"{section}.{key}")) is not None}


def _fitted_shift() -> FittedShift:
    # Only these keys are read, so that a change to the section's others extracts nothing.
    return FittedShift(**_given("shift", "fit_corruptions", "fit_copies", "leave_out", "seed"))


def _input_px(paths: Paths, name: str) -> int:
    described = json.loads(paths.data("weights", name, DESCRIPTION).read_text())
    return int(described["input"]["px"])


@contextmanager
def _extracting_as_clean(
    stage: str, paths: Paths, name: str, sets: Mapping[str, Images], settings: Any, out: Path
) -> Iterator[Path]:
    """Extract corrupted images with the precision, the probe and the columns of the clean ones."""
    clean = store.Store(paths.outputs(name), "outputs")
    as_clean = {"precision": clean.attributes["hardware"][0]["precision"]}
    extraction, head = param("extract", Extraction).model_copy(update=as_clean), clean.read("probe")
    job = make_job(stage, paths, name, extraction, settings)
    with extracting(job, sets, out, shard_writer(stage, job)) as draft:
        if "head_columns" in clean:
            store.add_array(draft / "head_columns", clean["head_columns"])
        for key in sets if head is not None else ():
            features = store.StoredArray(draft / f"{key}_features")
            store.add_array(draft / f"{key}_logits", ProbeLogits(features, head))
        yield draft


def write_shifted_outputs(paths: Paths, name: str) -> None:
    settings = _fitted_shift()
    scored = ScoredShift(models=[], **_given("study.shift", "images", "corruptions", "severities"))
    images = paths.data("images.zarr")
    count = len(open_split(images, "test", paths.inputs))
    rows = np.sort(np.random.default_rng(settings.seed).permutation(count)[: scored.images])
    sets, origin = shifted_sets(
        images, paths.inputs, scored, settings, rows, _input_px(paths, name)
    )
    relevant = scored.model_dump(exclude={"models"}) | settings.model_dump()
    out = paths.artifacts("shifted", f"{name}.zarr")
    with _extracting_as_clean("extract_shift", paths, name, sets, relevant, out) as draft:
        store.set_attributes(draft, {"origin": origin, "sets": list(sets)})
        store.add_array(draft / "rows", rows)


def write_damaged_outputs(
    paths: Paths, id_hashes: Array, sides: tuple[Array, Array, Array]
) -> None:
    """Extract the copies that the shipped calibrator is fitted, held and scored on."""
    models = param("study.models", list[str])
    *_, name = (x for x in models if read_spec(paths.data("weights", x)).role == "backbone")
    plan = plan_copies(id_hashes, *sides, _fitted_shift())
    clean = open_split(paths.data("images.zarr"), "test", paths.inputs)
    originals = np.array([copy.original for copy in plan])
    sets = {"copies": Damaged(Chosen(clean, originals), plan, _input_px(paths, name))}
    with _extracting_as_clean("extract_damage", paths, name, sets, plan, paths.damaged) as draft:
        store.add_array(draft / "originals", originals)
        store.add_array(draft / "severity", np.array([copy.severity for copy in plan]))
        store.add_array(draft / "of_scored_kind", np.array([x.of_scored_kind for x in plan]))
