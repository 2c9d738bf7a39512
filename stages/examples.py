"""Pick example items, and keep a thumbnail of each."""

import io
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.stored import read_tuned
from humanprior.study.experiments import examples
from humanprior.vision.images import open_split


def thumbnails(paths: Paths, rows: Iterable[int]) -> pd.DataFrame:
    images, found = open_split(paths.data("images.zarr"), "test", paths.inputs), []
    for row in sorted(set(rows)):
        image = images.open(slice(row, row + 1))[0]()
        image.thumbnail((160, 160))
        image.save(encoded := io.BytesIO(), "PNG")
        found.append((row, encoded.getvalue()))
    return pd.DataFrame(found, columns=["row", "png"])


def main() -> None:
    paths = Paths.active()
    tables = examples.run(read_tuned(paths))
    if has_images(paths):
        tables = replace(tables, thumbnails=thumbnails(paths, tables.examples["row"]))
    tables.write(paths.tables("examples"))


if __name__ == "__main__":
    run(main)
