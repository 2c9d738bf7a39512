"""JSON and JSON Lines, as a table with a row for each record."""

import json
import re
from collections.abc import Iterator
from typing import Any

from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table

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
