"""What the model stages do for a model whose scores were given: they pass the scores on."""

import json
import shutil
from pathlib import Path

from humanprior.core.types import Array
from humanprior.io import store
from humanprior.io.atomic import replacing
from humanprior.pipeline.params import Paths


def _place(paths: Paths, model: str) -> Path:
    return paths.data("scores.zarr", model)


def is_stored(paths: Paths, model: str) -> bool:
    return _place(paths, model).is_dir()


def write_scores(paths: Paths, scores: dict[str, dict[str, Array]]) -> None:
    with replacing(paths.data("scores.zarr")) as draft:
        store.create_group(draft, "scores")
        for model, arrays in scores.items():
            role = "backbone" if "test_logits" in arrays else "encoder"
            store.write_store(draft / model, "outputs", arrays, {"role": role, "hardware": []})


def write_no_weights(paths: Paths, model: str) -> None:
    with replacing(paths.data("weights", model)) as draft:
        draft.mkdir()
        (draft / "model.json").write_text(json.dumps({"sources": []}))


def pass_on(paths: Paths, model: str, folder: str) -> None:
    """To artifacts/STUDY/`folder`, where extraction would have put them."""
    with replacing(paths.artifacts(folder, f"{model}.zarr")) as draft:
        shutil.copytree(_place(paths, model), draft)
