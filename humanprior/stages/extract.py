"""Extract one model's logits and features."""

from typing import Any

from humanprior.core.blocks import evenly_spaced
from humanprior.io import store
from humanprior.stages.common import Paths, param, run
from humanprior.stages.jobs import make_job
from humanprior.vision.extraction import extracting
from humanprior.vision.images import Chosen, Images, open_split
from humanprior.vision.network import Network
from humanprior.vision.specs import Model


def main(name: str) -> None:
    paths, spec = Paths.active(), param(f"models.{name}", Model)
    images = paths.data("images.zarr").absolute()
    sets: dict[str, Images] = {split: open_split(images, split) for split in spec.extracted_splits}
    if "train" in sets:
        rows = evenly_spaced(len(sets["train"]), spec.train_images or len(sets["train"]))
        sets["train"] = Chosen(sets["train"], rows)
    job = make_job("extract", paths, name)
    with extracting(job, sets, paths.artifacts("outputs", f"{name}.zarr")) as draft:
        prepared = store.Store(images, "images")
        if "train" in sets:
            store.add_array(draft / "train_labels", prepared["train_labels"][:][rows])
        if spec.library == "open_clip":
            clip: Any = Network.load(job.model, job.inputs).members[0]
            store.add_array(
                draft / "class_embeddings", clip.embed_classes(prepared["classes"][:].tolist())
            )


if __name__ == "__main__":
    run(main)
