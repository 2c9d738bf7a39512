"""The tables that come with a user's images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from humanprior.core.types import Array


def read_classes(name: str) -> tuple[str, ...]:
    return tuple(Path(name).read_text().splitlines())


def read_image_table(path: Path) -> tuple[list[str], Array]:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return list(table["path"]), np.array(table["label"], dtype=str)


def read_image_votes(name: str, images: Sequence[str], classes: Sequence[str]) -> dict[str, Array]:
    return {
        "votes": pd.read_csv(name, index_col=0).loc[list(images), list(classes)].to_numpy(float)
    }
