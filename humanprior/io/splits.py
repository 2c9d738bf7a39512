"""One seed's split of the held-out rows, and the store that holds every seed's."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from humanprior.core.types import Array


@dataclass(frozen=True)
class Split:
    """`conformal` sets the experiments' thresholds, and `reserved` those of a promise.

    Neither holds a calibration row, and each is left out when what it set is scored.
    """

    calibration: Array
    scored: Array
    conformal: Array
    reserved: Array

    def sides(self, has_promise: bool) -> tuple[Array, Array, Array]:
        """Return the rows that fit what is shipped, that set its promises, and that score it."""
        reserved = self.reserved if has_promise else self.reserved[:0]
        return self.calibration, reserved, np.setdiff1d(self.scored, reserved)


_PARTS = [part.name for part in fields(Split)]


def save_splits(path: Path, splits: Mapping[int, Split]) -> None:
    """Store each part as `PART_rows`, with seed after seed, and `PART_sizes`."""
    from humanprior.io.store import write_store  # Zarr is slow to import.

    arrays = {"seeds": np.array([*splits])}
    for name in _PARTS:
        rows = [getattr(split, name) for split in splits.values()]
        arrays[f"{name}_rows"] = np.concatenate(rows)
        arrays[f"{name}_sizes"] = np.array([len(each) for each in rows])
    write_store(path, "splits", arrays, {"layout": 3})


def load_splits(path: Path) -> dict[int, Split]:
    from humanprior.io.store import Store

    store = Store(path, "splits")

    def part(name: str) -> list[Array]:
        if name == "reserved" and store.attributes.get("layout", 1) < 3:
            return part("conformal")  # These rows set the threshold then.
        if name in store:  # Layout 1 has a row of equal length for each seed.
            return list(store[name][:])
        return np.split(store[f"{name}_rows"][:], np.cumsum(store[f"{name}_sizes"][:])[:-1])

    seeds = store["seeds"][:].tolist()
    return {seed: Split(*rows) for seed, *rows in zip(seeds, *map(part, _PARTS), strict=True)}


def first_split(path: Path) -> Split:
    """Read the first seed's split, by which a study ships."""
    return next(iter(load_splits(path).values()))
