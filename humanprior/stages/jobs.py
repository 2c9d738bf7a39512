"""Name an extraction's side folder after everything that could change its result."""

import hashlib
from importlib.metadata import version
from typing import Any

from humanprior.io.hashing import sha256_of
from humanprior.stages.code import listing_of
from humanprior.stages.common import Paths, param, work_folder
from humanprior.vision.extraction import Job
from humanprior.vision.pixels import choose_device
from humanprior.vision.specs import Extraction


def make_job(stage: str, paths: Paths, model: str, settings: Any = None) -> Job:
    extraction, weights = param("extract", Extraction), paths.data("weights", model)
    files = sorted(f for folder in (weights, paths.data("images.zarr")) for f in folder.rglob("*"))
    parts = [
        listing_of(stage),
        extraction,
        settings,
        choose_device(extraction.device),
        version("torch"),
    ]
    parts += [sha256_of(file) for file in files if file.is_file()]
    key = hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:16]
    side = work_folder() / stage / f"{model}-{key}"
    return Job(weights.absolute(), paths.inputs.absolute(), extraction, side)
