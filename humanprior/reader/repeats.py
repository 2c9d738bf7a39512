"""Several answers by one person on one item may be several questions, or several labels."""

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.types import Array
from humanprior.data.checks import MULTI_LABEL
from humanprior.data.coded import Coded
from humanprior.reader import headings
from humanprior.reader.formats.table import Column, count_distinct, joined
from humanprior.reader.known import MIN_ROWS
from humanprior.reader.layouts.fits import Given
from humanprior.reader.selectors import Roles, selector_of, with_selector

# These differ from one answer to the next, whatever was asked.
_NO_QUESTION = (headings.TIME, headings.TRIAL, headings.REMARK, headings.SUMMARY)
_CHANGED_MINDS = 0.03


def _distinct(rows: Array, *columns: Column) -> int:
    """Count the distinct rows of these columns, among the marked `rows`."""
    kept = columns if rows.all() else [c.take(np.flatnonzero(rows)) for c in columns]
    return count_distinct(*kept)


def refuse_questions(given: Given, roles: Roles, rows: Array) -> None:
    """Ask about each column that tells apart the answers on one item, in the marked `rows`."""
    table, item, who = given.table, roles["item"], roles.get("annotator", [])
    answers, taken = roles.get("label", []), {c for columns in roles.values() for c in columns}
    others = headings.not_called([c for c in given.free if c not in taken], *_NO_QUESTION)
    if not (others := [c for c in others if not (c.is_fraction or c.is_varied)]):
        return
    n_items, n_rows = _distinct(rows, *item), np.count_nonzero(rows)
    headed = headings.called(others, headings.QUESTION)
    found = [column for column in headed if _distinct(rows, *item, column) > n_items]
    if (who or answers[1:]) and (n_pairs := _distinct(rows, *item, *who)) < n_rows:
        # A column that follows from the answer, such as whether it was right, tells nothing more.
        own = (
            [c for c in others if _distinct(rows, *answers, c) > _distinct(rows, *answers)]
            if answers
            else others
        )
        telling = [c for c in own if _distinct(rows, *item, *who, c) > n_pairs]
        if found or 2 * _distinct(rows, *item, *who, *telling) > n_pairs + n_rows:
            found = [c for c in others if c in (*found, *telling)]
    if not found:
        return
    options = (
        selector_of(table, roles | {"item": [*item, *found]}),
        f"where={found[0].key}:{found[0].coded.texts[0]},{selector_of(table, roles)}",
        selector_of(table, roles | {"note": [*given.chosen.roles.get("note", []), *found]}),
    )
    raise InputError(
        f"In {table.source}, {listing(c.title for c in found)} tells apart several answers on one "
        "item, so they may answer different questions. Name the item by several columns, read one "
        "question, or count them all as votes: "
        + " or ".join(with_selector(table, option) for option in options)
    )


def refuse_sets(source: str, cells: Coded, owners: list[Column]) -> None:
    """Answers on an item sometimes agree, and its labels never do."""
    rows = cells.codes > 0
    repeats = np.count_nonzero(rows) - _distinct(rows, *owners)
    # A few people change their minds, in a file from which exact repeats were removed.
    is_no_chance = repeats >= (max(3, _CHANGED_MINDS * rows.sum()) if owners[1:] else MIN_ROWS)
    if is_no_chance and _distinct(rows, *owners, Column(cells.codes)) == np.count_nonzero(rows):
        raise InputError(f"In {source}, items have several classes, and none twice. {MULTI_LABEL}")


def check_repeats(given: Given, roles: Roles, cells: Coded) -> None:
    """Check a long table, whose `cells` are empty where a row holds no answer."""
    refuse_questions(given, roles, cells.codes > 0)
    if not roles.get("count"):
        refuse_sets(given.table.source, cells, [joined(roles["item"]), *roles["annotator"]])
