"""Nested data as tables: JSON, CVAT's XML, and lists and objects in cells.

The rule is the same at any depth. An object's fields become columns, `name.key`. A list becomes a
column for each place, `name[0]`. For answers, a list of records becomes a longer table.
"""

import ast
import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.errors import InputError
from humanprior.data.checks import MULTI_LABEL
from humanprior.data.names import numbered
from humanprior.reader.formats.table import MAX_BYTES, Column, Table, check_bytes

_LIST = (list, tuple, np.ndarray)
_BRACKETS = re.compile(r"(?:array\(|tensor\()?(\[.*\]|\{.*\})(?:[^\]}]*\))?", re.DOTALL)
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
    for task, annotation in [(own, x) for own in tasks for x in own["annotations"]]:
        who = annotation.get("completed_by")
        row = task["data"] | {"id": task.get("id")}
        row["annotator"] = who.get("email") or who.get("id") if isinstance(who, dict) else who
        row |= {key: annotation.get(key) for key in ("created_at", "lead_time", "was_cancelled")}
        values = [(str(x.get("from_name")), x.get("value", {})) for x in annotation["result"]]
        chosen = {name: x.get("choices") or [x.get("rating")] for name, x in values}
        for choices in itertools.zip_longest(*chosen.values()) if chosen else [()]:
            yield row | dict(zip(chosen, choices, strict=True))


def _are_records(objects: list[Any]) -> bool:
    """Whether these are objects with the same fields, so that their keys are ids and no fields."""
    return all(isinstance(x, dict) for x in objects) and bool(set.intersection(*map(set, objects)))


def _rows_by_key(content: dict[str, Any]) -> list[Any]:
    """The rows of an object whose keys are column names or ids, or that wraps its rows."""
    if {"columns", "data"} <= set(content):  # pandas' orient="split"
        rows = zip(content.get("index") or itertools.count(), content["data"], strict=False)
        names = list(map(str, content["columns"]))
        return [dict(zip(names, row, strict=True)) | {"": index} for index, row in rows]
    if isinstance(content.get("annotations"), list):  # As in COCO, beside other lists.
        return list(content["annotations"])
    values = list(content.values())
    longest = max((x for x in values if isinstance(x, list | dict)), key=len, default=[])
    alike: dict[str, Any] = {
        k: x for k, x in content.items() if type(x) is type(longest) and len(x) == len(longest)
    }
    is_uniform = len(values) > 1 and len({*map(type, values)}) == 1
    if len(longest) > len(content) and len(alike) == 1 and not is_uniform:
        if isinstance(longest, dict):
            return _rows_by_key(longest)
        if isinstance(longest[0], dict):
            return list(longest)
    if len(longest) > len(content) and (len(alike) == len(content) or not is_uniform):
        if isinstance(longest, list) and not isinstance(longest[0], dict):
            return [dict(zip(alike, row, strict=True)) for row in zip(*alike.values(), strict=True)]
        # pandas writes a key for each column, and within it one for each row.
        if isinstance(longest, dict) and all(x.keys() == longest.keys() for x in alike.values()):
            index = "" if tuple(longest) == numbered(len(longest)) else "key"
            has_scores = any(
                isinstance(x, float) and x % 1 for own in alike.values() for x in own.values()
            )
            if not index or has_scores or "label" in alike:
                return [{index: row} | {key: x[row] for key, x in alike.items()} for row in longest]
    has_fields = all(isinstance(x, dict) and "key" not in x for x in values)
    has_fields = has_fields and not _are_records([x for own in values for x in own.values()] or [0])
    return [{"key": key} | (x if has_fields else {"value": x}) for key, x in content.items()]


def table_of(records: list[dict[str, Any]], source: str) -> Table:
    if not (names := dict.fromkeys(key for record in records for key in record)):
        raise InputError(f"{source} holds no records. Check the file.")
    check_bytes(8 * len(names) * len(records), MAX_BYTES, source)
    columns = [Column.of([r.get(name) for r in records], name, i) for i, name in enumerate(names)]
    return Table(source, columns, place=lambda row: f"record {row + 1}")


def read_json(text: str, source: str) -> Table:
    content = parse_json(text, source)
    try:
        rows = _rows_by_key(content) if isinstance(content, dict) else list(content)
        if rows and isinstance(rows[0], dict) and {"data", "annotations"} <= set(rows[0]):
            rows = list(_label_studio(rows))
        # Rows such as [item, annotator, label] start with an id, unlike a list of answers.
        if rows and all(isinstance(row, list) and len(row) == len(rows[0]) > 1 for row in rows):
            columns = [Column.of(x, None, i) for i, x in enumerate(zip(*rows, strict=True))]
            if isinstance(rows[0][0], str) and rows[0][0] not in columns[-1].coded.texts:
                return Table(source, columns)
    except (KeyError, TypeError, AttributeError, ValueError, IndexError) as error:
        raise InputError(
            f"{source} is not laid out as a table ({type(error).__name__}: {error}). Save it as a "
            "list of records."
        ) from error
    return table_of([row if isinstance(row, dict) else {"value": row} for row in rows], source)


def read_cvat(text: str, source: str) -> Table:
    """Read the tag of each image. Boxes and other shapes say nothing of the whole image."""
    from xml.etree import ElementTree

    try:
        images = ElementTree.fromstring(text.strip()).findall("image")
    except ElementTree.ParseError as error:
        raise InputError(f"{source} is not valid XML ({error}). Export a CSV file.") from error
    tags = [(x.get("name"), {tag.get("label", "") for tag in x.findall("tag")}) for x in images]
    if not any(labels for _, labels in tags):
        raise InputError(
            f"{source} is XML, and only the tags of 'CVAT for images' are read from that. Export "
            "a CSV file with a row for each answer."
        )
    if several := [name for name, labels in tags if len(labels) > 1]:
        raise InputError(f"In {source}, {several[0]!r} has several tags. {MULTI_LABEL}")
    return table_of([{"image": name, "label": min(x, default=None)} for name, x in tags], source)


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


def _objects(column: Column) -> list[Any]:
    """Return the cells as Python objects if any is a list or an object, and else none."""
    if column.floats is not None:
        return []
    kinds = set(map(type, column.cells)) if isinstance(column.cells, np.ndarray) else set()
    if any(issubclass(kind, (*_LIST, dict)) for kind in kinds):
        return list(column.cells)
    if not any(isinstance(_parse(text), (*_LIST, dict)) for text in column.coded.texts[:20]):
        return []
    parsed = [_parse(text) for text in column.coded.texts]
    return [parsed[code] for code in column.coded.codes]


def _as_lists(cells: list[Any]) -> list[Any]:
    return [x if isinstance(x, _LIST) else [] if x is None else [x] for x in cells]


def _spread(cells: list[Any], name: str, group: str | None, keep: bool) -> Iterator[Column]:
    """Yield the columns of one column's cells. With `keep`, a list stays in its cell."""
    if any(isinstance(cell, _LIST) for cell in cells):
        yield from _spread_lists(_as_lists(cells), name, group, keep)
    elif any(isinstance(cell, dict) and cell for cell in cells):
        yield from _spread_objects(cells, name, keep)
    elif not any(isinstance(cell, bytes) for cell in cells[:20]):
        yield Column.of([None if isinstance(x, dict) else x for x in cells], name, 0, group)


def _spread_lists(lists: list[Any], name: str, group: str | None, keep: bool) -> Iterator[Column]:
    width, first = max(map(len, lists)), next((row[0] for row in lists if len(row)), None)
    check_bytes(8 * width * len(lists), MAX_BYTES, f"The list {name!r}")
    if width <= 1:
        yield from _spread([row[0] if len(row) else None for row in lists], name, group, keep)
    elif keep:
        yield Column.of(lists, name)
    elif isinstance(first, (*_LIST, dict)):
        # A list of records, or of pairs, becomes one list for each field.
        rows = [list(map(_record, row)) for row in lists]
        for key in dict.fromkeys(key for row in rows for x in row for key in x):
            field = [[x.get(key) for x in row] for row in rows]
            yield from _spread(field, f"{name}.{key}", name, keep)
    elif isinstance(first, np.number) and min(map(len, lists)) == width:
        yield from (Column(x, f"{name}[{i}]", 0, name) for i, x in enumerate(np.array(lists).T))
    else:
        places = enumerate(itertools.zip_longest(*lists))
        yield from (Column.of(x, f"{name}[{i}]", 0, name) for i, x in places)


def _record(entry: Any) -> dict[Any, Any]:
    return entry if isinstance(entry, dict) else dict(enumerate(*_as_lists([entry])))


def _spread_objects(cells: list[Any], name: str, keep: bool) -> Iterator[Column]:
    keys = dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell)
    # A lone value beside objects of one key, such as {"choices": [...]}, is that key's value.
    lone = list(keys) if len(keys) == 1 else []
    rows = [cell if isinstance(cell, dict) else dict.fromkeys(lone, cell) for cell in cells]
    are_scores = all(sum(isinstance(x, float) for x in row.values()) == len(keys) for row in rows)
    if keep and len(keys) > 1 and _are_records([x for row in rows for x in row.values()]):
        records = [[{"key": key} | x for key, x in row.items()] for row in rows]
        yield from _spread(records, name, None, keep)
    elif are_scores and not keep and len({tuple(row) for row in rows}) > 1:
        # Each row has its own order of keys, as where they are ranked by score.
        yield from _spread([list(row.items()) for row in rows], name, None, keep)
    else:
        check_bytes(8 * len(keys) * len(rows), MAX_BYTES, f"The object {name!r}")
        for key in keys:
            yield from _spread([row.get(key) for row in rows], f"{name}.{key}", name, keep)


def spread_columns(table: Table, keep_lists: bool = False) -> Table:
    """A column of lists becomes `name[0]`, `name[1]`..., and one of objects `name.key`."""
    columns: list[Column] = []
    for column in table.columns:
        cells = _objects(column)
        spread = _spread(cells, column.key, None, keep_lists) if cells else ()
        columns += [replace(c, position=column.position) for c in spread] or [column]
    return replace(table, columns=columns)


def nested_tables(table: Table, names_people: Callable[[Column], bool]) -> Iterator[Table]:
    """Yield the table, and a longer one for each list of records, with a row for each entry.

    Lists that run beside one that `names_people` count as one list of records.
    """
    table = spread_columns(table, keep_lists=True)
    lists = {c: cells for c in table.columns if not c.is_borrowed and (cells := _objects(c))}
    lengths = {c: [len(x) for x in _as_lists(cells)] for c, cells in lists.items()}
    groups = [
        [c] for c in lists if any(isinstance(x, dict) for row in _as_lists(lists[c]) for x in row)
    ]
    for people in filter(names_people, lists):
        if not any(people in group for group in groups):
            groups.append([c for c in lists if lengths[c] == lengths[people] and [c] not in groups])
    # An empty column stands for each, so that it is named as unused.
    empty = {
        c: replace(c, cells=np.full(len(c), np.nan), is_borrowed=True)
        for c in itertools.chain(*groups)
    }
    outer = spread_columns(replace(table, columns=[empty.get(c, c) for c in table.columns]))
    yield outer
    for group in groups:
        rows = np.repeat(np.arange(len(table)), np.maximum(lengths[group[0]], 1))
        longer = replace(outer, columns=outer.others(*map(empty.get, group))).take(rows)
        columns = [replace(column, is_borrowed=True) for column in longer.columns]
        for c in group:
            entries = [x for row in _as_lists(lists[c]) for x in (row if len(row) else [None])]
            columns.append(Column.of(entries, c.name, c.position))
        if not any(column.name == "" for column in columns):
            columns.append(Column(rows, "", len(table.columns), is_borrowed=True))
        yield from nested_tables(replace(longer, columns=columns), names_people)
