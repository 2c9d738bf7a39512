"""What a study takes from outside: downloads, and scores that were given in place of a model.

The model stages pass given scores on as they are, so nothing here imports torch.
"""

import json
import os
import shutil
from pathlib import Path

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.io import store
from humanprior.io.atomic import replacing
from humanprior.io.download import MIRROR, Downloader
from humanprior.io.web import WEB
from humanprior.pipeline.params import Download, Paths, param, project_root, work_folder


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


def downloader() -> Downloader:
    mirror = os.environ.get(MIRROR)
    if mirror and not mirror.startswith(WEB):
        folder = project_root() / os.path.expanduser(mirror)
        if not folder.is_dir():
            raise InputError(f"{MIRROR} is {mirror!r}, which is no folder or URL. Fix or unset it.")
        mirror = str(folder)
    settings = param("download", Download)
    return Downloader(
        work_folder() / "downloads",
        mirror,
        param("study.pins", dict[str, str]),
        settings.timeout_s,
        settings.attempts,
    )
