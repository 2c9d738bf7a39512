"""Store the held-out rows as a sample, and their images apart from it."""

import hashlib
import json

import numpy as np

from humanprior.io.atomic import hash_record, write_text
from humanprior.io.samples import write_sample
from humanprior.io.store import write_store
from humanprior.paper.datasets.sources import AnyDataset
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.questions import list_questions, paths_of
from humanprior.reader.datasets import Dataset, Folders, ImageStore


def record_inputs(paths: Paths, dataset: Dataset, images: ImageStore) -> None:
    """Store the hash of each of the user's inputs, since the report may run where they are not."""
    records = [hash_record(name, paths.inputs / name) for name in dataset.own_files(paths.inputs)]
    for split in ("test", "train"):
        # Each image has been hashed already, so none is read again.
        if (checksums := images.arrays.get(f"{split}_checksums")) is not None:
            names = "\n".join(images.arrays[f"{split}_files"].tolist()).encode()
            digest = hashlib.sha256(names + checksums.tobytes()).hexdigest()
            name = f"{len(checksums):,} {split} images"
            records.append({"file": name, "sha256": digest, "hash": "of names and CRC-32s"})
    write_text(paths.data("inputs.json"), json.dumps(records, indent=1))


def main() -> None:
    paths = Paths.active()
    dataset: Dataset = param("study.data", AnyDataset)
    samples, images = dataset.load_questions(Folders(paths.data("downloads"), paths.inputs))
    # Models get a text for each output, as CLIP needs.
    prompts = {"prompts": np.array(samples.first.class_names)} if images.arrays else {}
    write_store(paths.data("images.zarr"), "images", images.arrays | prompts, images.attributes)
    for sample, own in zip(samples.parts.values(), paths_of(samples).parts.values(), strict=True):
        write_sample(own.rows, sample)
    if samples.are_several:
        list_questions(samples, paths.rows)
    record_inputs(paths, dataset, images)


if __name__ == "__main__":
    run(main)
