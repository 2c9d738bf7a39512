"""Build the image store of a data set whose images stay in their folders or archives."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from humanprior.core.blocks import map_threads, spans
from humanprior.core.types import Array
from humanprior.errors import InputError
from humanprior.vision.containers import Entry, decode, read_entries


def index_arrays(
    split: str, parts: Sequence[Sequence[Entry]], first_container: int = 0
) -> dict[str, Array]:
    """`parts` holds the entries of one container after another."""
    places = [
        (first_container + i, e.offset, e.length) for i, part in enumerate(parts) for e in part
    ]
    names = [entry.name for part in parts for entry in part]
    return {f"{split}_files": np.array(names), f"{split}_places": np.array(places, np.int64)}


def verified_checksums(container: Path, entries: Sequence[Entry]) -> Array:
    """Decode every image now, so that broken ones are named before a network runs.

    The checksums make the store change whenever an image does.
    """

    def problem_of(pair: tuple[Entry, bytes]) -> str | None:
        try:
            decode(pair[1], str(container / pair[0].name))
        except InputError as error:
            return str(error)
        return None

    checksums, problems = [], list[str]()
    for rows in tqdm(spans(len(entries), 128), "Checking images", unit="batch", leave=False):
        contents = read_entries(container, entries[rows])
        checksums += [zlib.crc32(content) for content in contents]
        problems += filter(
            None, map_threads(problem_of, list(zip(entries[rows], contents, strict=True)))
        )
    if problems:
        more = [f"There are {len(problems) - 20} more."] * (len(problems) > 20)
        raise InputError("\n".join(problems[:20] + more))
    return np.array(checksums, np.uint32)
