"""Small copies of test images, for the report's examples."""

import io
from collections.abc import Iterable

import pandas as pd

from humanprior.pipeline.params import Paths
from humanprior.vision.images import open_split


def thumbnails(paths: Paths, rows: Iterable[int]) -> pd.DataFrame:
    images, found = open_split(paths.data("images.zarr"), "test", paths.inputs), []
    for row in sorted(set(rows)):
        image = images.open(slice(row, row + 1))[0]()
        image.thumbnail((160, 160))
        image.save(encoded := io.BytesIO(), "PNG")
        found.append((row, encoded.getvalue()))
    return pd.DataFrame(found, columns=["row", "png"])
