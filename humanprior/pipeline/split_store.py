"""The store of each seed's rows.

Layout 1 has a seeds × rows array for each part. Groups can give the seeds parts of different
sizes, and then layout 2 has `PART_rows`, with seed after seed, and `PART_sizes`.
"""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

import numpy as np

from humanprior.core.types import Array
from humanprior.io.store import Store, write_store
from humanprior.study.splits import Split

_PARTS = [part.name for part in fields(Split)]


def save_splits(path: Path, splits: Mapping[int, Split]) -> None:
    parts = {name: [getattr(split, name) for split in splits.values()] for name in _PARTS}
    is_even = all(len(set(map(len, rows))) == 1 for rows in parts.values())
    arrays = {"seeds": np.array([*splits])}
    for name, rows in parts.items():
        if is_even:
            arrays[name] = np.stack(rows)
        else:
            arrays[f"{name}_rows"] = np.concatenate(rows)
            arrays[f"{name}_sizes"] = np.array([len(each) for each in rows])
    write_store(path, "splits", arrays, None if is_even else {"layout": 2})


def load_splits(path: Path) -> dict[int, Split]:
    store = Store(path, "splits")

    def part(name: str) -> list[Array]:
        if store.attributes.get("layout", 1) == 1:
            return list(store[name][:])
        return np.split(store[f"{name}_rows"][:], np.cumsum(store[f"{name}_sizes"][:])[:-1])

    seeds = store["seeds"][:].tolist()
    return {seed: Split(*rows) for seed, *rows in zip(seeds, *map(part, _PARTS), strict=True)}
