"""Write predictions a block at a time. The old output stays until the new one is whole."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.types import Array
from humanprior.data.names import free_name
from humanprior.errors import unknown, warn
from humanprior.io import own_npy, own_tables, own_zarr
from humanprior.io.ownership import Kind, check_output, remove_own, replacing_own
from humanprior.io.table_writers import delimiter_of, write_csv, write_parquet

# "probs", and maybe "top_k" (class indices), "sets" (booleans) and "review" (one boolean a row).
OutputBlock = dict[str, Array]
# Each call starts anew. An old output without our mark is compared with the blocks first.
Blocks = Callable[[], Iterable[OutputBlock]]

# The kind of dtype of each array that goes beside a .npy file.
_SIDECARS = {"top_k": "i", "sets": "b", "review": "b"}


@dataclass(frozen=True)
class OutputShape:
    rows: int
    classes: Sequence[str]
    ids: Array | None


def _sidecar(path: Path, name: str) -> Path:
    return path.with_suffix(f".{name}.npy")


def _npy(path: Path, layout: OutputShape, blocks: Blocks) -> None:
    """A .npy file holds one array, so the others go beside it, as in `out.top_k.npy`."""

    def begin(name: str, values: Array) -> Any:
        shape = (layout.rows, *values.shape[1:])
        same = cache(lambda old: own_npy.holds(old, shape, (block[name] for block in blocks())))
        kind = own_npy.kind(values.dtype.kind, same)
        target = path if name == "probs" else _sidecar(path, name)
        file = opened.enter_context(drafts.enter_context(replacing_own(target, kind)).open("wb"))
        file.write(own_npy.header(shape, values.dtype))
        return file

    files: dict[str, Any] = {}
    with ExitStack() as drafts, ExitStack() as opened:
        for block in blocks():
            for name, values in block.items():
                if name not in files:
                    files[name] = begin(name, values)
                files[name].write(np.ascontiguousarray(values).data)
    for name, dtype_kind in _SIDECARS.items():
        stale = _sidecar(path, name)
        if name in files or not os.path.lexists(stale):
            continue
        if not remove_own(stale, own_npy.kind(dtype_kind, lambda _: False)):
            warn(f"{stale} is left as it was, and does not belong to the new {path}.")


def _zarr(path: Path, layout: OutputShape, blocks: Blocks) -> None:
    from humanprior.io import store

    with replacing_own(path, own_zarr.PREDICTIONS) as draft:
        store.create_group(draft, "predictions")
        store.add_array(draft / "classes", np.array(layout.classes))
        if layout.ids is not None:
            store.add_array(draft / "ids", layout.ids)
        writers: dict[str, store.ShardWriter] = {}
        for block in blocks():
            for name, values in block.items():
                if name not in writers:
                    writers[name] = store.ShardWriter(
                        draft / name, (layout.rows, *values.shape[1:]), values.dtype
                    )
                writers[name].append(values)


def _tables(layout: OutputShape, blocks: Iterable[OutputBlock]) -> Iterator[dict[str, Any]]:
    """Each block as named columns. Ours step aside for a class of the same name."""
    classes, start = np.array(layout.classes), 0
    free = partial(free_name, classes=layout.classes)
    for block in blocks:
        probs = block["probs"]
        columns: dict[str, Any] = (
            {} if layout.ids is None else {free("id"): layout.ids[start : start + len(probs)]}
        )
        columns |= dict(zip(layout.classes, np.ascontiguousarray(probs.T), strict=True))
        for rank, top in enumerate(block["top_k"].T if "top_k" in block else (), 1):
            columns[free(f"top{rank}")] = classes[top]
            columns[free(f"top{rank}_prob")] = probs[np.arange(len(top)), top]
        if "sets" in block:
            order = np.argsort(-probs, axis=1, kind="stable")
            members = (
                classes[row[chosen[row]]].tolist()
                for row, chosen in zip(order, block["sets"], strict=True)
            )
            columns[free("set")] = np.array(
                [json.dumps(names, ensure_ascii=False) for names in members]
            )
        if "review" in block:
            columns[free("review")] = block["review"]
        start += len(probs)
        yield columns


def _csv(path: Path, layout: OutputShape, blocks: Blocks) -> None:
    write_csv(path, own_tables.csv_kind(delimiter_of(path)), _tables(layout, blocks()))


def _parquet(path: Path, layout: OutputShape, blocks: Blocks) -> None:
    import pyarrow as pa

    def holds_the_same(old: Path) -> bool:
        return own_tables.parquet_holds(old, layout.rows, map(pa.table, _tables(layout, blocks())))

    kind = own_tables.parquet_kind(cache(holds_the_same))
    write_parquet(path, kind, _tables(layout, blocks()), layout.rows, "predictions")


# Each writer, and what it may replace as far as can be told before the values are known.
_FORMATS: dict[str, tuple[Callable[[Path, OutputShape, Blocks], None], Kind]] = {
    ".npy": (_npy, own_npy.MAYBE_PROBABILITIES),
    ".zarr": (_zarr, own_zarr.PREDICTIONS),
    ".parquet": (_parquet, own_tables.parquet_kind(lambda _: True)),
    ".csv": (_csv, own_tables.csv_kind(",")),
    ".tsv": (_csv, own_tables.csv_kind("\t")),
}


def check_destination(path: Path, **wanted: bool) -> None:
    """Refuse before the work. `wanted` says whether there will be `top_k`, `sets`, `review`."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise unknown(f"ending of {path}:", path.suffix, _FORMATS)
    check_output(path, _FORMATS[suffix][1])
    for name, dtype_kind in _SIDECARS.items():
        if suffix == ".npy" and wanted.get(name):
            check_output(_sidecar(path, name), own_npy.kind(dtype_kind, lambda _: True))


def write_predictions(path: Path, layout: OutputShape, blocks: Blocks) -> None:
    _FORMATS[path.suffix.lower()][0](path, layout, blocks)
