"""Lists of class names, as models and data sets ship them."""

import ast
import re
from typing import Any

import numpy as np

from humanprior.core.coded import text_of
from humanprior.core.names import Classes, told_apart
from humanprior.errors import InputError
from humanprior.io.formats.files import ending_of, open_file, split_name
from humanprior.io.formats.json_files import parse_json
from humanprior.io.formats.table import Grid, Table
from humanprior.io.formats.text import read_text
from humanprior.io.roles import headings
from humanprior.io.roles.header import below_header
from humanprior.io.roles.ids import is_index
from humanprior.io.roles.known import Known, Options
from humanprior.io.roles.selectors import select, two_readings

_MAPS = (
    "id2label",
    "label2id",
    "class_to_idx",
    "idx_to_class",
    "classes",
    "class_names",
    "label_names",
    "names",
    "labels",
)
_SYNSET = r"n\d{8}"


def _by_index(pairs: list[tuple[Any, Any]]) -> list[Any]:
    """From pairs of index and name. The indices run from 0 or from 1, with no gap."""
    indices = sorted(int(index) for index, _ in pairs)
    if indices not in (list(range(len(pairs))), list(range(1, len(pairs) + 1))):
        raise ValueError("its indices repeat or have gaps")
    return [name for _, name in sorted(pairs, key=lambda pair: int(pair[0]))]


def _from_object(content: Any) -> list[Any]:
    """Each entry is a name, or a pair of another name and the name."""
    if isinstance(content, dict) and (
        key := next((k for k in _MAPS if isinstance(content.get(k), dict | list)), None)
    ):
        return _from_object(content[key])
    if not isinstance(content, dict):
        return (
            _by_index([(x["id"], x["name"]) for x in content])
            if isinstance(content[0], dict)
            else list(content)
        )
    if all(isinstance(value, int) for value in content.values()):
        return _by_index([(index, name) for name, index in content.items()])
    if all(re.fullmatch(_SYNSET, str(key)) for key in content):
        return sorted(content.items())
    return _by_index(list(content.items()))


def _from_lines(text: str) -> list[Any]:
    if text.lstrip().startswith("{"):  # A Python dict, as ImageNet's best-known list is.
        return _from_object(ast.literal_eval(text.strip()))
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    parted = [re.fullmatch(rf"(\d+|{_SYNSET})[\s,:]+(\S.*)", line) for line in lines]
    pairs = [(found[1], found[2]) for found in parted if found]
    if len(pairs) == len(lines) and all(first[0] == "n" for first, _ in pairs):
        return pairs
    is_counting = [first for first, _ in pairs] == [str(i) for i in range(len(lines))]
    return [name for _, name in pairs] if is_counting else lines


def _from_table(content: Grid | Table, selector: str | None) -> list[Any]:
    """A column of names, in the order of the column of class numbers if there is one."""
    if isinstance(content, Grid):
        # pandas heads a nameless series with 0.
        is_series = (
            content.head[:1] in ([["0"]], [["", "0"]]) and not content.head[-1][-1].isdecimal()
        )
        content = below_header(content, Known(Options(header="yes" if is_series else None)))
    table = content.as_columns()
    columns = (
        select(table, selector).columns or [c for c in table.columns if c.is_text] or table.columns
    )
    synsets = [c for c in columns if len(columns) == 2 and re.fullmatch(_SYNSET, c.coded.texts[0])]
    if len(columns := [c for c in columns if c not in synsets]) != 1:
        raise two_readings(
            table, "the class names", [c.title for c in columns], [c.key for c in columns]
        )
    names = [*zip(*(c.coded.array().tolist() for c in (*synsets, *columns)), strict=True)]
    for column in sorted(
        table.others(*columns),
        key=lambda c: (is_index(c), not headings.is_called(c, headings.LABEL, ".*(id|idx|index)")),
    ):
        if (
            column.is_whole
            and column.is_distinct
            and (
                column.name is None
                or np.ptp(table.numbers([column])) == len(table) - 1
                or headings.is_called(column, headings.LABEL, ".*(id|idx|index)")
            )
        ):
            return [names[i] for i in np.argsort(table.numbers([column])[:, 0])]
    return names


def read_classes(name: str) -> Classes:
    path, selector = split_name(name)
    try:
        if ending_of(path) == ".json":
            content = parse_json(read_text(path), str(path))
            entries = _from_object(content[selector] if selector else content)
        elif selector is None and ending_of(path) in (".txt", ".names", "") and path.is_file():
            entries = _from_lines(read_text(path))
        else:
            entries = _from_table(*open_file(name, headings.KEYS["classes"]))
        pairs = [entry if isinstance(entry, list | tuple) else [entry] for entry in entries]
        names, aliases = ([text_of(pair[end]) for pair in pairs] for end in (-1, 0))
    except InputError:
        raise
    except (
        ValueError,
        KeyError,
        TypeError,
        IndexError,
        SyntaxError,
        RecursionError,
        OSError,
    ) as error:
        raise InputError(
            f'{path} is no list of classes ({error}). Give one name on each line, a JSON list, or a map such as {{"0": "cat"}}.'
        ) from error
    if len(names) < 2:
        raise InputError(f"{path} lists {len(names)} classes. Give at least two, one on each line.")
    return Classes.named(told_apart(names), told_apart(aliases))
