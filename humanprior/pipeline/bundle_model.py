"""Fill a bundle's `model` folder with all that scoring new images takes."""

import json
import shutil
from pathlib import Path

from safetensors.numpy import save

from humanprior.io.store import Store
from humanprior.pipeline.model_files import BUILT_FROM
from humanprior.pipeline.params import Paths, given, param
from humanprior.vision.bundled_model import INPUTS, NETWORK, PROBE, SCORING, Scoring
from humanprior.vision.models.network import DESCRIPTION, read_spec
from humanprior.vision.specs import Extraction


def write_model(paths: Paths, model: str, folder: Path) -> None:
    weights = paths.data("weights", model)
    spec = read_spec(weights)
    shutil.copytree(weights, folder / NETWORK, copy_function=shutil.copyfile)
    # Other inputs, such as votes, stay behind.
    for file in json.loads((weights / DESCRIPTION).read_text())[BUILT_FROM]:
        copy = folder / INPUTS / file
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(paths.inputs / file, copy)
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
