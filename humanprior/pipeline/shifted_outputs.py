"""A backbone's outputs on the corrupted images."""

import numpy as np

from humanprior.io import store
from humanprior.pipeline.jobs import make_job, shard_writer
from humanprior.pipeline.params import Paths, param
from humanprior.study.probe import ProbeLogits
from humanprior.vision.corruptions.sets import shifted_sets
from humanprior.vision.corruptions.settings import FittedShift, ScoredShift
from humanprior.vision.extract.extraction import extracting
from humanprior.vision.images import open_split


def write_shifted_outputs(paths: Paths, name: str) -> None:
    settings = param("shift", FittedShift)
    images, scored = paths.data("images.zarr"), param("study.shift", ScoredShift)
    count = len(open_split(images, "test", paths.inputs))
    rows = np.sort(np.random.default_rng(settings.seed).permutation(count)[: scored.images])
    sets, origin = shifted_sets(images, paths.inputs, scored, settings, rows)
    relevant = scored.model_dump(exclude={"models"}) | settings.model_dump(exclude={"clean_copies"})
    job = make_job("extract_shift", paths, name, relevant)
    head = store.Store(paths.artifacts("outputs", f"{name}.zarr"), "outputs").read("probe")
    out = paths.artifacts("shifted", f"{name}.zarr")
    with extracting(job, sets, out, shard_writer("extract_shift")) as draft:
        store.set_attributes(draft, {"origin": origin, "sets": list(sets)})
        store.add_array(draft / "rows", rows)
        for key in sets if head is not None else ():
            features = store.StoredArray(draft / f"{key}_features")
            store.add_array(draft / f"{key}_logits", ProbeLogits(features, head))
