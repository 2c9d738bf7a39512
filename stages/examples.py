"""Pick example items, and keep a thumbnail of each."""

import io

import pandas as pd

from humanprior.experiments.examples import examples
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.stored import read_tuned
from humanprior.vision.images import open_split


def main() -> None:
    paths = Paths.active()
    tables = examples(read_tuned(paths))
    images, thumbnails = open_split(paths.data("images.zarr"), "test", paths.inputs), []
    for row in sorted(set(tables["examples"]["row"])):
        image = images.open(slice(row, row + 1))[0]()
        image.thumbnail((160, 160))
        image.save(encoded := io.BytesIO(), "PNG")
        thumbnails.append((row, encoded.getvalue()))
    tables["thumbnails"] = pd.DataFrame(thumbnails, columns=["row", "png"])
    write_tables(paths.artifacts("tables", "examples"), tables)


if __name__ == "__main__":
    run(main)
