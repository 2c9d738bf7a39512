"""Files about the classes: their names, as models and data sets ship them, and their shares."""

import ast
import re
from contextlib import suppress
from typing import Any

import numpy as np

from humanprior.core.errors import InputError
from humanprior.data.checks import check_classes
from humanprior.data.coded import text_of
from humanprior.data.names import Classes, told_apart
from humanprior.data.questions import ONLY
from humanprior.data.weights import UNIFORM
from humanprior.reader import headings
from humanprior.reader.formats.files import ending_of, leading, open_file, split_name
from humanprior.reader.formats.nested import parse_json
from humanprior.reader.formats.table import Column, Grid, Table
from humanprior.reader.formats.text import read_text
from humanprior.reader.header import below_header
from humanprior.reader.headings import is_called
from humanprior.reader.joins import is_index
from humanprior.reader.known import ClassesAndIds, Options
from humanprior.reader.selectors import select, which_column

_MAPS = ("id2label", "label2id", "class_to_idx", "idx_to_class")
_LISTS = ("classes", "class_names", "label_names", "names", "labels")
_CLASS_NUMBER = (headings.LABEL, ".*(id|idx|index)")
# What content of the wrong shape raises, at any depth.
_MALFORMED = (ValueError, LookupError, TypeError, SyntaxError, RecursionError, OSError)
_SYNSET = r"n\d{8}"


def _by_index(pairs: list[tuple[Any, ...]]) -> list[Any]:
    """From pairs of index and name. The indices run from 0 or from 1, with no gap."""
    indices = sorted(int(index) for index, _ in pairs)
    if indices not in (list(range(len(pairs))), list(range(1, len(pairs) + 1))):
        raise ValueError("its indices repeat or have gaps")
    return [name for _, name in sorted(pairs, key=lambda pair: int(pair[0]))]


def _from_object(content: Any) -> list[Any]:
    """Each entry is a name, or a pair of another name and the name."""
    if not isinstance(content, dict):
        has_ids = isinstance(content[0], dict)
        return _by_index([(x["id"], x["name"]) for x in content]) if has_ids else list(content)
    for key in (*_MAPS, *_LISTS):
        if isinstance(content.get(key), dict | list):
            return _from_object(content[key])
    if all(isinstance(value, int) for value in content.values()):
        return _by_index([(index, name) for name, index in content.items()])
    if all(re.fullmatch(_SYNSET, str(key)) for key in content):
        return sorted(content.items())
    return _by_index(list(content.items()))


def _from_lines(text: str) -> list[Any]:
    if text.lstrip().startswith("{"):  # A Python dict, as ImageNet's best-known list is.
        return _from_object(ast.literal_eval(text.strip()))
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    first = [
        x.groups() for line in lines if (x := re.fullmatch(rf"(\d+|{_SYNSET})[\s,:]+(\S.*)", line))
    ]
    last = [x.groups()[::-1] for line in lines if (x := re.fullmatch(r"(.*?\S)[\s,:]+(\d+)", line))]
    if len(first) == len(lines) and all(index[0] == "n" for index, _ in first):
        return first
    for pairs in (first, last):
        # "grade 1" and "grade 2" are names, which differ only in their numbers.
        if len(pairs) == len(lines) and len({name for _, name in pairs}) > 1:
            with suppress(ValueError):
                return _by_index(pairs)
    return lines


def _row_order(table: Table, others: list[Column]) -> list[int]:
    """By the column of class numbers, if there is one."""
    for column in sorted(others, key=lambda c: (is_index(c), not is_called(c, *_CLASS_NUMBER))):
        if column.is_whole and column.is_distinct:
            numbers = table.numbers([column])[:, 0]
            has_no_gaps = np.ptp(numbers) == len(table) - 1
            if has_no_gaps or column.name is None or is_called(column, *_CLASS_NUMBER):
                return np.argsort(numbers).tolist()
    return list(range(len(table)))


def _from_table(content: Grid | Table, selector: str | None) -> list[Any]:
    if isinstance(content, Grid):
        # pandas heads a nameless series with 0.
        starts_with_zero = content.head[:1] in ([["0"]], [["", "0"]])
        is_series = starts_with_zero and not content.head[-1][-1].isdecimal()
        content = below_header(content, ClassesAndIds(Options(header="yes" if is_series else None)))
    table = content.as_columns()
    texts = [c for c in table.columns if c.is_text]
    columns = select(table, selector).columns or texts or table.columns
    synsets = [c for c in columns if len(columns) == 2 and re.fullmatch(_SYNSET, c.coded.texts[0])]
    names = [c for c in columns if c not in synsets]
    if len(names) != 1:
        raise which_column(table, "the class names", names or columns)
    entries = list(zip(*(c.coded.array().tolist() for c in (*synsets, *names)), strict=True))
    return [entries[row] for row in _row_order(table, table.others(*names))]


def _entries(name: str, question: str) -> list[Any]:
    path, selector = split_name(name)
    encoding, selector = leading("encoding", selector)
    if ending_of(path) == ".json":
        content = parse_json(read_text(path, encoding), str(path))
        content = content[selector] if selector else content
        is_by_question = question and isinstance(content, dict) and question in content
        return _from_object(content[question] if is_by_question else content)
    if selector is None and ending_of(path) in (".txt", ".names", "") and path.is_file():
        return _from_lines(read_text(path, encoding))
    entries = _from_table(*open_file(name, headings.KEYS["classes"]))
    # A table of one column may number its names too.
    lines = [entry[0] for entry in entries if len(entry) == 1 and "\n" not in entry[0]]
    return _from_lines("\n".join(lines)) if all(lines) and len(lines) == len(entries) else entries


def read_classes(name: str, question: str = ONLY) -> Classes:
    """A JSON object may have a list for each question."""
    path, _ = split_name(name)
    try:
        pairs = [
            entry if isinstance(entry, list | tuple) else [entry]
            for entry in _entries(name, question)
        ]
        names, aliases = [text_of(p[-1]) for p in pairs], [text_of(p[0]) for p in pairs]
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(
            f"{path} is no list of classes ({error}). Give one name on each line, a JSON list, or "
            'a map such as {"0": "cat"}.'
        ) from error
    if len(names) < 2:
        raise InputError(f"{path} lists {len(names)} classes. Give at least two, one on each line.")
    return Classes.named(told_apart(names), told_apart(aliases))


def read_class_mix(name: str, known: ClassesAndIds) -> Any:
    """Shares by class name where the file has names, and else in class order."""
    if name == UNIFORM:
        return name
    content, selector = open_file(name, ("class_mix",))
    table = below_header(content, known).as_columns()
    columns = select(table, selector).columns or table.columns
    if len(table) == 1:
        names, shares = [c.name for c in columns], table.numbers(columns, None)[0]
        return dict(zip(check_classes(names), shares, strict=True)) if all(names) else shares
    if len(columns) > 2:
        raise InputError(
            f"{table.source} has {len(columns)} columns. Give a column of classes and a column of "
            f"shares, or pick them: FILE::CLASS,SHARE"
        )
    shares = table.numbers(columns[-1:], None)[:, 0]
    if len(columns) == 1:
        return shares
    return dict(zip(check_classes(columns[0].coded.array().tolist()), shares, strict=True))
