"""Draw each seed's calibration, conformal and scored rows, and save their indices."""

from dataclasses import fields

import numpy as np

from humanprior.experiments.splits import Split, make_splits
from humanprior.io.store import Store, write_store
from humanprior.stages.common import Paths, param, run


def main() -> None:
    paths = Paths.active()
    targets = Store(paths.data("targets.zarr"), "targets")
    splits = make_splits(
        targets["labels"][:],
        param("split.seeds", list[int]),
        param("study.calibration_share", float),
        param("split.conformal_share", float),
        targets.read("scored_only"),
    )
    arrays = {
        part.name: np.stack([getattr(split, part.name) for split in splits.values()])
        for part in fields(Split)
    }
    write_store(paths.artifacts("splits.zarr"), "splits", arrays | {"seeds": np.array([*splits])})


if __name__ == "__main__":
    run(main)
