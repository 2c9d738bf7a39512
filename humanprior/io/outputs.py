"""Write predictions a block at a time. The old output stays until the new one is whole."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from humanprior.core.atomic import replacing
from humanprior.core.types import Array
from humanprior.errors import InputError, unknown
from humanprior.io.spreadsheet import defuse

# "probs", and maybe "top_k" (class indices) and "sets" (booleans), for the same rows.
Block = dict[str, Array]


@dataclass(frozen=True)
class Layout:
    rows: int
    classes: Sequence[str]
    ids: Array | None


def _npy(path: Path, layout: Layout, blocks: Iterable[Block]) -> None:
    """A .npy file holds one array, so the others go beside it: `out.top_k.npy`, `out.sets.npy`."""
    with ExitStack() as drafts, ExitStack() as opened:
        files: dict[str, Any] = {}
        for block in blocks:
            for name, values in block.items():
                if name not in files:
                    target = path if name == "probs" else path.with_suffix(f".{name}.npy")
                    files[name] = opened.enter_context(
                        drafts.enter_context(replacing(target)).open("wb")
                    )
                    header = {
                        "descr": values.dtype.str,
                        "fortran_order": False,
                        "shape": (layout.rows, values.shape[1]),
                    }
                    np.lib.format.write_array_header_1_0(files[name], header)
                files[name].write(np.ascontiguousarray(values).data)


def _zarr(path: Path, layout: Layout, blocks: Iterable[Block]) -> None:
    from humanprior.io import store

    if (
        path.exists()
        and not (path / "zarr.json").exists()
        and not (path.is_dir() and not any(path.iterdir()))
    ):
        raise InputError(
            f"{path} exists and is not a Zarr store, so it is not replaced. Name another."
        )
    with replacing(path) as draft:
        store.create_group(draft, "predictions")
        store.add_array(draft / "classes", np.array(layout.classes))
        if layout.ids is not None:
            store.add_array(draft / "ids", layout.ids)
        writers: dict[str, store.ShardWriter] = {}
        for block in blocks:
            for name, values in block.items():
                if name not in writers:
                    writers[name] = store.ShardWriter(
                        draft / name, (layout.rows, values.shape[1]), values.dtype
                    )
                writers[name].append(values)


def _tables(layout: Layout, blocks: Iterable[Block]) -> Iterator[dict[str, Any]]:
    """Each block as named columns. Ours step aside for a class of the same name."""
    classes, start = np.array(layout.classes), 0

    def free(name: str) -> str:
        return free(f"{name}_") if name in layout.classes else name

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
        start += len(probs)
        yield columns


def _csv(path: Path, layout: Layout, blocks: Iterable[Block]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        for index, columns in enumerate(_tables(layout, blocks)):
            if index == 0:
                writer.writerow(map(defuse, columns))
            texts = (
                map(defuse, x.tolist()) if x.dtype.kind == "U" else x.astype(str).tolist()
                for x in columns.values()
            )
            writer.writerows(zip(*texts, strict=True))


def _parquet(path: Path, layout: Layout, blocks: Iterable[Block]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.table(columns) for columns in _tables(layout, blocks))
    waiting = [next(tables)]
    with replacing(path) as draft, pq.ParquetWriter(draft, waiting[0].schema) as writer:
        for table in tables:
            # Many small row groups would bloat the file's index.
            if sum(part.nbytes for part in waiting) > 2**26:
                writer.write_table(pa.concat_tables(waiting))
                waiting = []
            waiting.append(table)
        writer.write_table(pa.concat_tables(waiting))


_WRITERS: dict[str, Callable[[Path, Layout, Iterable[Block]], None]] = {
    ".npy": _npy,
    ".zarr": _zarr,
    ".parquet": _parquet,
    ".csv": _csv,
    ".tsv": _csv,
}


def writer_for(path: Path) -> Callable[[Path, Layout, Iterable[Block]], None]:
    if path.suffix.lower() not in _WRITERS:
        raise unknown(f"ending of {path}:", path.suffix, _WRITERS)
    return _WRITERS[path.suffix.lower()]
