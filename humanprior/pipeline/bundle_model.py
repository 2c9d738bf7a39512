"""Fill a bundle's `model` folder with all that scoring new images takes."""

import shutil
from pathlib import Path

from safetensors.numpy import save

from humanprior.io.settings import local_path
from humanprior.io.store import Store
from humanprior.pipeline.params import Paths, given, param
from humanprior.vision.bundled_model import INPUTS, NETWORK, PROBE, SCORING, Scoring
from humanprior.vision.factories import factory_folder
from humanprior.vision.network import read_spec
from humanprior.vision.specs import Extraction, Model


def _files_to_build(spec: Model, inputs: Path) -> list[Path]:
    """A factory's code and the files that it names. Other inputs, such as votes, stay behind."""
    if spec.architecture.startswith(prefix := "open_clip/local-dir:"):
        return list(local_path(inputs, spec.architecture.removeprefix(prefix)).glob("*.json"))
    if spec.library != "file":
        return []
    code = set(factory_folder(spec, inputs).rglob("*.py"))
    # Other scripts beside the factory may name the study's data.
    texts, reached = [spec.architecture, str(spec.options)], set[Path]()
    while new := [f for f in code - reached if any(_module_name(f) in text for text in texts)]:
        reached.update(new)
        texts += [file.read_text("utf-8", "replace") for file in new]
    text = "\n".join(texts)
    named = (file for file in inputs.rglob("*.*") if _quotes(text, file.name) and file.is_file())
    return [*code, *named]


def _module_name(file: Path) -> str:
    return file.parent.name if file.stem == "__init__" else file.stem


def _quotes(text: str, name: str) -> bool:
    return any(f"{start}{name}{end}" in text for end in "'\"" for start in (end, "/"))


def write_model(paths: Paths, model: str, folder: Path) -> None:
    weights = paths.data("weights", model)
    spec = read_spec(weights)
    shutil.copytree(weights, folder / NETWORK, copy_function=shutil.copyfile)
    inputs = local_path(paths.inputs, ".") if spec.library in ("file", "open_clip") else Path()
    for file in _files_to_build(spec, inputs):
        copy = folder / INPUTS / file.relative_to(inputs)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    if spec.probe:
        probe = Store(paths.artifacts("outputs", f"{model}.zarr"), "outputs")["probe"][:]
        (folder / PROBE).write_bytes(save({"probe": probe.copy(order="C")}))
    columns = Store(paths.data("targets.zarr"), "targets").read("head_columns")
    scoring = Scoring(
        as_stored=Store(paths.data("images.zarr"), "images").attributes.get("as_stored", False),
        head_columns=None if columns is None else columns.tolist(),
        precision=param("extract", Extraction).precision,
        own_features=given("study.features") == model,
    )
    (folder / SCORING).write_text(scoring.model_dump_json(indent=1))
