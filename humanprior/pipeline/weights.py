"""A model's weights, ready for extraction."""

from humanprior.io.atomic import replacing, sha256_of
from humanprior.io.store import Store
from humanprior.pipeline.fetching import downloader
from humanprior.pipeline.libraries import model_versions
from humanprior.pipeline.model_files import BUILT_FROM, files_to_build
from humanprior.pipeline.params import Paths, param
from humanprior.vision.images import class_prompts, open_split
from humanprior.vision.models.pixels import choose_device
from humanprior.vision.models.pretrained import (
    check_standard_order,
    columns_by_name,
    load_pretrained,
)
from humanprior.vision.models.training import train
from humanprior.vision.specs import Extraction, Model


def write_weights(paths: Paths, name: str) -> None:
    spec = param(f"models.{name}", Model)
    path = paths.data("images.zarr")
    store = Store(path, "images")
    files = files_to_build(spec, paths.inputs)
    if spec.train is None:
        network, records = load_pretrained(spec, paths.inputs, downloader())
    else:
        images, labels = open_split(path, "train", paths.inputs), store["train_labels"][:]
        device = choose_device(param("extract", Extraction).device)
        network, records = train(spec, spec.train, images, labels, device, paths.inputs), []
    outputs, n_classes = network.output_width(), len(class_prompts(store))
    if spec.role != "encoder" and outputs not in (n_classes, store.attributes.get("head_width")):
        print(f"{name} has {outputs} outputs for {n_classes} classes, so it gets a linear probe.")
        network.spec = spec.model_copy(update={"probe": True})
    labels_of_outputs = network.built and network.built.classes
    if labels_of_outputs and spec.role != "encoder" and not network.spec.probe:
        classes = class_prompts(store).tolist()
        if outputs == store.attributes.get("head_width"):
            check_standard_order(name, labels_of_outputs, classes)
        else:
            network.columns = columns_by_name(name, labels_of_outputs, classes)
    records += [
        {"file": file, "sha256": sha256_of(paths.inputs / file), "hash": "local file"}
        for file in files
    ]
    # Extraction depends on this folder, so it reruns when one of these files or versions changes.
    libraries = model_versions(spec.architecture, paths.inputs)
    with replacing(paths.data("weights", name)) as draft:
        network.save(draft, {"sources": records, BUILT_FROM: files, "libraries": libraries})
