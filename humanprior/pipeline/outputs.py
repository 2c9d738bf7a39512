"""A model's outputs on the clean images, with its probe where it needs one."""

from typing import Any

import numpy as np

from humanprior.core.blocks import evenly_spaced
from humanprior.errors import InputError, listing
from humanprior.io import store
from humanprior.pipeline.jobs import make_job, shard_writer
from humanprior.pipeline.params import Paths
from humanprior.study.probe import ProbeLogits, fit_probe
from humanprior.vision.extract.extraction import extracting
from humanprior.vision.images import Chosen, class_prompts, has_split, open_split
from humanprior.vision.models.network import Network, read_spec


def write_outputs(paths: Paths, name: str) -> None:
    images, job = paths.data("images.zarr"), make_job("extract", paths, name)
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
    out = paths.artifacts("outputs", f"{name}.zarr")
    with extracting(job, sets, out, shard_writer("extract")) as draft:
        store.set_attributes(draft, {"role": spec.role})
        if "train" in sets:
            store.add_array(draft / "train_labels", labels)
        if spec.probe:
            head = fit_probe(store.StoredArray(draft / "train_features")[:], labels)
            store.add_array(draft / "probe", head)
            store.add_array(
                draft / "test_logits", ProbeLogits(store.StoredArray(draft / "test_features"), head)
            )
        if spec.library == "open_clip":
            clip: Any = Network.load(job.model, job.inputs).members[0]
            store.add_array(draft / "class_embeddings", clip.embed_classes(classes.tolist()))
