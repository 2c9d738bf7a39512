"""Write predictions a block at a time. The old output stays until the new one is whole."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.errors import unknown
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.names import free_name
from humanprior.data.questions import NO_YES, both_classes
from humanprior.io import npy, tables
from humanprior.io.ownership import Kind, check_output, remove_own, replacing_own, written_as

# One of `_KINDS`, and maybe "top_k" (class indices), "sets" and "review" (booleans).
OutputBlock = dict[str, Array]

PROBABILITIES = Kind("probabilities")
_KINDS = {"probs": PROBABILITIES, "logits": Kind("logits"), "features": Kind("features")}
_STORE_LABEL = ("zarr.json", '"kind": "predictions"')
_EXTRAS = ("top_k", "sets", "review")
_ENDINGS = (".npy", ".zarr", *tables.ENDINGS)
ALREADY_CALIBRATED = (
    "was written by humanprior, so its probabilities are already calibrated. Give the model's own "
    "scores, as from predict --logits-out."
)


def is_calibrated(name: str) -> bool:
    """Whether this file, which may have a selector, is one that `apply` or `predict` wrote."""
    return written_as(name.partition("::")[0]) == PROBABILITIES.name


@dataclass(frozen=True)
class OutputShape:
    """The rows and columns of the predictions, which are known before the first block."""

    rows: int
    classes: Sequence[str]
    ids: Array | None


def _npy_file(path: Path, array: str) -> tuple[Path, Kind]:
    """A .npy file holds one array, so the others go beside it, as in `out.top_k.npy`."""
    if array in _KINDS:
        return path, _KINDS[array]
    return path.with_suffix(f".{array}.npy"), Kind(array)


def _write_npy(
    path: Path, layout: OutputShape, blocks: Iterable[OutputBlock], inputs: Sequence[Path]
) -> None:
    files: dict[str, Any] = {}
    with ExitStack() as drafts, ExitStack() as opened:
        for block in blocks:
            for name, values in block.items():
                if name not in files:
                    draft = drafts.enter_context(replacing_own(*_npy_file(path, name)))
                    files[name] = opened.enter_context(draft.open("wb"))
                    npy.write_header(files[name], (layout.rows, *values.shape[1:]), values.dtype)
                files[name].write(np.ascontiguousarray(values).data)
    for stale, kind in (_npy_file(path, name) for name in _EXTRAS if name not in files):
        if os.path.lexists(stale) and not remove_own(stale, kind, inputs):
            warn("stale-file", f"{stale} is left as it was, and does not belong to the new {path}.")


def _write_zarr(path: Path, kind: Kind, layout: OutputShape, blocks: Iterable[OutputBlock]) -> None:
    from humanprior.io import store

    with replacing_own(path, kind) as draft:
        store.create_group(draft, "predictions")
        store.add_array(draft / "classes", np.array(layout.classes))
        if layout.ids is not None:
            store.add_array(draft / "ids", layout.ids)
        writers: dict[str, store.ShardWriter] = {}
        for block in blocks:
            for name, values in block.items():
                if name not in writers:
                    writers[name] = store.ShardWriter(
                        draft / name, (layout.rows, *values.shape[1:]), values.dtype
                    )
                writers[name].append(values)


def names_in_sets(block: OutputBlock, classes: Sequence[str]) -> list[list[str]]:
    """Return the names in each row's set, the most probable first."""
    names, order = np.array(classes), np.argsort(-block["probs"], axis=1, kind="stable")
    return [
        names[row[chosen[row]]].tolist() for row, chosen in zip(order, block["sets"], strict=True)
    ]


def _decisions(block: OutputBlock, classes: Sequence[str]) -> dict[str, Array]:
    """Make a column of any sets and of any review. Labels have these for each, as `cat_set`."""
    sets, review = block.get("sets"), block.get("review")
    if (sets is not None and sets.ndim == 3) or (review is not None and review.ndim == 2):
        found: dict[str, Array] = {}
        for i, label in enumerate(classes):
            own = {name: values[:, i] for name, values in block.items()}
            own["probs"] = both_classes(own["probs"], are_probs=True)
            found |= {f"{label}_{name}": x for name, x in _decisions(own, NO_YES).items()}
        return found
    members = [] if sets is None else names_in_sets(block, classes)
    texts = np.array([json.dumps(names, ensure_ascii=False) for names in members])
    return ({} if sets is None else {"set": texts}) | ({} if review is None else {"review": review})


def as_columns(layout: OutputShape, blocks: Iterable[OutputBlock]) -> Iterator[dict[str, Any]]:
    """Turn each block into named columns. Ours step aside for a class of the same name."""
    classes, start = np.array(layout.classes), 0
    free = partial(free_name, classes=layout.classes)
    for block in blocks:
        [probs] = (block[name] for name in _KINDS if name in block)
        columns: dict[str, Any] = (
            {} if layout.ids is None else {free("id"): layout.ids[start : start + len(probs)]}
        )
        columns |= dict(zip(layout.classes, np.ascontiguousarray(probs.T), strict=True))
        for rank, top in enumerate(block["top_k"].T if "top_k" in block else (), 1):
            columns[free(f"top{rank}")] = classes[top]
            columns[free(f"top{rank}_prob")] = probs[np.arange(len(top)), top]
        columns |= {free(name): x for name, x in _decisions(block, layout.classes).items()}
        start += len(probs)
        yield columns


@dataclass(frozen=True)
class Destination:
    """A place for predictions. Making one raises unless they may be written there.

    `extras` names the arrays that will come with `scores`, and `inputs` the files to leave alone.
    """

    path: Path
    extras: Sequence[str]
    inputs: Sequence[Path]
    scores: str = "probs"

    def __post_init__(self) -> None:
        if self.ending not in _ENDINGS:
            raise unknown(f"ending of {self.path}:", self.path.suffix, _ENDINGS)
        check_output(self.path, self.kind, self.inputs)
        if self.ending == ".npy":
            for name in self.extras:
                check_output(*_npy_file(self.path, name), self.inputs)

    @property
    def ending(self) -> str:
        return self.path.suffix.lower()

    @property
    def kind(self) -> Kind:
        return Kind(_KINDS[self.scores].name, _STORE_LABEL if self.ending == ".zarr" else None)

    def write(self, layout: OutputShape, blocks: Iterable[OutputBlock]) -> None:
        """Write the blocks in the format that the path's ending names."""
        if self.ending == ".npy":
            _write_npy(self.path, layout, blocks, self.inputs)
        elif self.ending == ".zarr":
            _write_zarr(self.path, self.kind, layout, blocks)
        else:
            tables.write_table(self.path, self.kind, as_columns(layout, blocks))
