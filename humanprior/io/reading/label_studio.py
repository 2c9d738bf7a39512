"""Label Studio's JSON export for image classification, as a long table."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from humanprior.errors import InputError, listing, unknown
from humanprior.io.reading import vocabulary
from humanprior.io.reading.table import Column, Table, word
from humanprior.io.reading.text import read_text


def _item(task: dict[str, Any], id_column: str | None) -> str:
    """The named field of the task's data, else its image, else the task's own id."""
    data = {word(key): value for key, value in task["data"].items()}
    wanted = [word(id_column)] if id_column else vocabulary.IDS
    value = str(next((data[key] for key in wanted if key in data), task["id"]))
    if "/" not in value:
        return value
    address = urlsplit(value)
    path = parse_qs(address.query).get("d", [unquote(address.path)])[0]
    # An upload gets a folder and a random prefix.
    return re.sub(r"^.*/upload/\d+/([0-9a-f]{8}-)?", "", path)


def _answers(task: dict[str, Any], id_column: str | None) -> Iterator[tuple[str, ...]]:
    """Skipped annotations and a model's predictions are not votes."""
    for annotation in task["annotations"]:
        who = annotation.get("completed_by", "")
        who = who.get("email") or who.get("id") if isinstance(who, dict) else who
        for result in () if annotation.get("was_cancelled") else annotation["result"]:
            for choice in result["value"]["choices"] if result.get("type") == "choices" else ():
                yield (
                    _item(task, id_column),
                    str(who),
                    str(choice),
                    str(annotation.get("created_at") or ""),
                    str(result.get("from_name")),
                )


def read_label_studio(path: Path, question: str | None, id_column: str | None) -> Table:
    try:
        answers = [
            answer for task in json.loads(read_text(path)) for answer in _answers(task, id_column)
        ]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a Label Studio export ({type(error).__name__}: {error}). "
            "Export as JSON, not JSON-MIN, or save the answers as a table."
        ) from error
    questions = sorted({answer[-1] for answer in answers})
    if not questions:
        raise InputError(f"{path} has no annotation with choices. Export a classification project.")
    if question is None and len(questions) > 1:
        raise InputError(
            f"{path} answers several questions: {listing(questions)}. Pick one: "
            f"{path}::{questions[0]}."
        )
    if question not in (None, *questions):
        raise unknown(f"question in {path}:", question, questions)
    cells = np.array([answer for answer in answers if question in (None, answer[-1])], dtype=str)
    names = ("item", "annotator", "label", "time")
    return Table(str(path), [Column(i, name, cells[:, i]) for i, name in enumerate(names)])
