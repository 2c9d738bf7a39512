"""Set up an extraction: its side folder, and where its shards run."""

import hashlib
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from humanprior.io.atomic import sha256_of
from humanprior.pipeline.code import closure, listing_of
from humanprior.pipeline.libraries import stage_versions
from humanprior.pipeline.params import Paths, param, work_folder
from humanprior.pipeline.settings import Cluster
from humanprior.vision.extract.cluster import on_cluster
from humanprior.vision.extract.extraction import Writer
from humanprior.vision.extract.shards import Job, write_shard, write_shards
from humanprior.vision.specs import Extraction


def _hash_of(folder: Path, *parts: Any) -> str:
    files = [sha256_of(file) for file in sorted(folder.rglob("*")) if file.is_file()]
    return hashlib.sha256("\n".join(map(str, [*parts, *files])).encode()).hexdigest()


def make_job(stage: str, paths: Paths, model: str, settings: Any = None) -> Job:
    """The side folder is named after everything that could change the result.

    `settings` are those that choose or alter the images, which each image's own key covers.
    """
    extraction, weights = param("extract", Extraction), paths.data("weights", model)
    # The weights' folder also records the preprocessing, and the model's own files and libraries.
    code = listing_of(stage), stage_versions(closure(stage)), version("torch")
    recipe = _hash_of(weights, *code, extraction)
    key = _hash_of(paths.data("images.zarr"), recipe, settings)[:16]
    side = work_folder() / stage / paths.study / model / key
    return Job(weights.absolute(), paths.inputs.absolute(), extraction, recipe, side)


def shard_writer(stage: str) -> Writer:
    address = param("cluster", Cluster).scheduler
    if address is None:
        return write_shards
    return partial(on_cluster, address, partial(listing_of, stage), write_shard)
