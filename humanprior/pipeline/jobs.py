"""Set up an extraction: its side folder, and where its shards run."""

import hashlib
from functools import partial
from importlib.metadata import version
from typing import Any

from humanprior.io.hashing import sha256_of
from humanprior.pipeline.code import closure, listing_of
from humanprior.pipeline.libraries import stage_versions
from humanprior.pipeline.params import Paths, param, work_folder
from humanprior.pipeline.settings import Cluster
from humanprior.vision.cluster import on_cluster
from humanprior.vision.extraction import Job, Mapper
from humanprior.vision.specs import Extraction


def make_job(stage: str, paths: Paths, model: str, settings: Any = None) -> Job:
    """The side folder is named after everything that could change the result."""
    extraction, weights = param("extract", Extraction), paths.data("weights", model)
    files = sorted(f for folder in (weights, paths.data("images.zarr")) for f in folder.rglob("*"))
    parts = [listing_of(stage), stage_versions(closure(stage)), extraction, settings]
    parts += [version("torch")]
    parts += [sha256_of(file) for file in files if file.is_file()]
    key = hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:16]
    side = work_folder() / stage / f"{model}-{key}"
    return Job(weights.absolute(), paths.inputs.absolute(), extraction, side)


def mapper(stage: str) -> Mapper:
    address = param("cluster", Cluster).scheduler
    return map if address is None else partial(on_cluster, address, partial(listing_of, stage))
