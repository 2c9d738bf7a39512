"""Pick example items, and keep a thumbnail of each."""

import io
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from humanprior.pipeline.experiments import folder_of, run_experiment
from humanprior.pipeline.params import Paths, run
from humanprior.vision.images import has_split, open_split


def thumbnails(paths: Paths, rows: Iterable[int]) -> pd.DataFrame:
    images, found = open_split(paths.data("images.zarr"), "test", paths.inputs), []
    for row in sorted(set(rows)):
        image = images.open(slice(row, row + 1))[0]()
        image.thumbnail((160, 160))
        image.save(encoded := io.BytesIO(), "PNG")
        found.append((row, encoded.getvalue()))
    return pd.DataFrame(found, columns=["row", "png"])


def main() -> None:
    paths, result = Paths.active(), run_experiment("examples")
    if has_split(paths.data("images.zarr"), "test"):
        result = replace(result, thumbnails=thumbnails(paths, result.examples["row"]))
        result.write(folder_of(paths, "examples"))


if __name__ == "__main__":
    run(main)
