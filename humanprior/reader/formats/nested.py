"""Nested data as a table: JSON files, and lists and objects in cells."""

import ast
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.errors import InputError
from humanprior.reader.formats.table import Column, Table

_NESTED = (list, tuple, dict, np.ndarray)
_BRACKETS = re.compile(r"(?:array\(|tensor\()?(\[.*\]|\{.*\})(?:[^\]}]*\))?", re.DOTALL)
_MAX_CELLS = 2**27
_SPACE = re.compile(r"\s*")


def parse_json(text: str, source: str) -> Any:
    """One document, or a list of those that follow each other, as in JSON Lines."""
    documents, decoder, at = [], json.JSONDecoder(), 0
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON ({error}). Mend that place.") from error
    return documents[0] if len(documents) == 1 else documents


def _label_studio(tasks: list[Any]) -> Iterator[dict[str, Any]]:
    """A row for each choice, as in its CSV export. Drafts and predictions are no votes."""
    for task in tasks:
        for annotation in task["annotations"]:
            who = annotation.get("completed_by")
            row = task["data"] | {"id": task.get("id"), "annotation_id": annotation.get("id")}
            row["annotator"] = who.get("email") or who.get("id") if isinstance(who, dict) else who
            row |= {
                key: annotation.get(key) for key in ("created_at", "lead_time", "was_cancelled")
            }
            choices = [
                {str(result.get("from_name")): choice}
                for result in annotation["result"]
                for choice in result.get("value", {}).get("choices", ())
            ]
            yield from (row | choice for choice in choices or [{}])


def _by_key(content: dict[str, Any]) -> Any:
    """The rows of an object whose keys are column names, or items' ids, or that wraps its rows."""
    if {"columns", "data"} <= set(content):  # pandas' orient="split"
        return [
            dict(zip(map(str, content["columns"]), row, strict=True)) | {"": index}
            for index, row in zip(
                content.get("index") or range(len(content["data"])), content["data"], strict=True
            )
        ]
    nested = {key: value for key, value in content.items() if isinstance(value, list | dict)}
    longest = max(map(len, nested.values()), default=0)
    columns = {key: value for key, value in nested.items() if len(value) == longest}
    if longest <= len(content):
        return [
            {"id": key} | (x if isinstance(x, dict) and "id" not in x else {"value": x})
            for key, x in content.items()
        ]
    first = next(iter(columns.values()))
    if isinstance(first, dict):
        index = "" if all(key.isdecimal() for key in first) else "id"
        if len(columns) == 1 and index:
            return _by_key(first)
        return [{index: row} | {key: x[row] for key, x in columns.items()} for row in first]
    is_wrapper = len(columns) == 1 and isinstance(first[0], dict)
    return (
        first
        if is_wrapper
        else [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    )


def read_json(text: str, source: str) -> Table:
    content = parse_json(text, source)
    try:
        rows = _by_key(content) if isinstance(content, dict) else list(content)
        if rows and isinstance(rows[0], dict) and {"data", "annotations"} <= set(rows[0]):
            rows = list(_label_studio(rows))
        records = [row if isinstance(row, dict) else {"value": row} for row in rows]
        names = dict.fromkeys(key for record in records for key in record)
    except (KeyError, TypeError, AttributeError, ValueError, IndexError) as error:
        raise InputError(
            f"{source} is not laid out as a table ({type(error).__name__}: {error}). Save it as a "
            "list of records."
        ) from error
    if not names:
        raise InputError(f"{source} holds no records. Check the file.")
    columns = [Column.of([r.get(name) for r in records], name, i) for i, name in enumerate(names)]
    return Table(source, columns, place=lambda row: f"record {row + 1}")


def _parse(text: str) -> Any:
    """JSON, or what Python, NumPy or torch prints. Other text stays text."""
    if not (found := _BRACKETS.fullmatch(text)):
        return text or None
    # NumPy prints no commas between values, and names the type of each value in a list.
    printed = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", found[1])
    printed = printed if "," in printed else re.sub(r"(?<=[\d.'])\s+(?=[-\d'])", ",", printed)
    for parse, form in ((json.loads, found[1]), (ast.literal_eval, printed)):
        try:
            return parse(form)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return text


def _objects(column: Column) -> list[Any] | None:
    """The cells as Python objects, if any is a list or an object."""
    if column.floats is not None:
        return None
    if isinstance(column.cells, np.ndarray) and any(
        issubclass(kind, _NESTED) for kind in set(map(type, column.cells))
    ):
        return column.cells.tolist()
    if not any(isinstance(_parse(text), _NESTED) for text in column.coded.texts[:20]):
        return None
    parsed = [_parse(text) for text in column.coded.texts]
    return [parsed[code] for code in column.coded.codes]


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _spread(cells: list[Any], name: str, position: int, group: str | None) -> list[Column]:
    if any(map(_is_list, cells)):
        lists = [cell if _is_list(cell) else [] if cell is None else [cell] for cell in cells]
        return _spread_lists(lists, name, position, group)
    if any(isinstance(cell, dict) for cell in cells):
        return _spread_objects(cells, name, position)
    is_binary = any(isinstance(cell, bytes) for cell in cells[:20])
    return [] if is_binary else [Column.of(cells, name, position, group)]


def _spread_objects(cells: list[Any], name: str, position: int) -> list[Column]:
    keys = dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell)
    # A lone value beside objects of one key, such as {"choices": [...]}, is that key's value.
    lone = list(keys) if len(keys) == 1 else []
    rows = [cell if isinstance(cell, dict) else dict.fromkeys(lone, cell) for cell in cells]
    are_scores = all(sum(isinstance(x, float) for x in row.values()) == len(keys) for row in rows)
    if are_scores and len({tuple(row) for row in rows}) > 1:
        # Each row has its own order of keys, as where they are ranked by score.
        return _spread_lists([list(row.items()) for row in rows], name, position, None)
    if len(keys) * len(rows) > _MAX_CELLS:
        return []
    fields = (
        _spread([row.get(key) for row in rows], f"{name}.{key}", position, name) for key in keys
    )
    return list(itertools.chain(*fields))


def _spread_lists(lists: list[Any], name: str, position: int, group: str | None) -> list[Column]:
    width, first = max(map(len, lists)), next((row[0] for row in lists if len(row)), None)
    if width <= 1:
        return _spread([row[0] if len(row) else None for row in lists], name, position, group)
    if width * len(lists) > _MAX_CELLS:
        return []
    if isinstance(first, _NESTED):
        # Lists of records, or of pairs, become one list for each field.
        records = [[_record(x) for x in row] for row in lists]
        fields = [{key: [x.get(key) for x in row] for key in _record(first)} for row in records]
        return _spread_objects(fields, name, position)
    if isinstance(first, np.number) and min(map(len, lists)) == width:
        return [Column(x, f"{name}[{i}]", position, name) for i, x in enumerate(np.array(lists).T)]
    places = itertools.zip_longest(*lists)
    return [Column.of(x, f"{name}[{i}]", position, name) for i, x in enumerate(places)]


def _record(entry: Any) -> dict[Any, Any]:
    return entry if isinstance(entry, dict) else dict(enumerate(entry if _is_list(entry) else ()))


def spread_columns(table: Table) -> Table:
    """A column of lists becomes `name[0]`, `name[1]`..., and one of objects `name.key`."""
    columns: list[Column] = []
    for column in table.columns:
        cells = _objects(column)
        columns += (cells and _spread(cells, column.key, column.position, None)) or [column]
    return replace(table, columns=columns)


def spread_rows(table: Table) -> tuple[Table, list[int]]:
    """Give each entry of an item's lists a row, and return the positions of those lists.

    That is done for one list of records, or for lists that run side by side, such as answers and
    their annotators.
    """
    by_lengths: dict[tuple[int, ...], dict[Column, list[Any]]] = defaultdict(dict)
    for column in table.columns:
        lists = [x if _is_list(x) and len(x) else [None] for x in _objects(column) or []]
        # Prodigy repeats the choices that it offered on every answer.
        if any(x[0] is not None for x in lists) and column.name != "options":
            by_lengths[tuple(map(len, lists))][column] = [x for row in lists for x in row]
    found = []
    for lengths, entries in by_lengths.items():
        kinds = {type(x) for cells in entries.values() for x in cells}
        if dict in kinds or (str in kinds and len(entries) > 1):
            found.append((lengths, entries))
    if len(found) != 1:
        return table, []
    [(lengths, entries)] = found
    longer = table.take(np.repeat(np.arange(len(table)), lengths))
    for column, cells in entries.items():
        longer.columns[table.columns.index(column)] = Column.of(cells, column.name, column.position)
    return longer, [column.position for column in entries]
