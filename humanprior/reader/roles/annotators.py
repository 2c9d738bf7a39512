"""Votes with a column of answers for each annotator."""

from collections.abc import Sequence

import numpy as np

from humanprior.core.types import Array
from humanprior.data.coded import Coded
from humanprior.data.parts import Part
from humanprior.errors import listing, warn
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings
from humanprior.reader.roles.blocks import families
from humanprior.reader.roles.class_columns import with_likely_classes, without_abstentions
from humanprior.reader.roles.headings import is_called, is_list_place
from humanprior.reader.roles.known import MIN_ROWS, Known, Reading
from humanprior.reader.roles.selectors import keys_of, two_readings, with_or_without

_NO_PERSON = (*headings.VERDICTS, *headings.BOOKKEEPING)
# Below this chance, agreeing with the model on every row is no luck.
_LUCK = 1e-3


def headed_as_annotators(columns: Sequence[Column]) -> list[Column]:
    """Columns such as `rater1` and `rater2`, if most are."""
    found = [
        c
        for c in columns
        if is_called(c, headings.ONE_ANNOTATOR)
        and not is_called(c, *_NO_PERSON, headings.ANNOTATOR)
        and not (c.is_fraction or c.group)
    ]
    return found if 2 * len(found) > len(columns) else []


def _without_verdicts(table: Table, columns: Sequence[Column], known: Known) -> list[Column]:
    """True labels, predictions and majorities often sit beside the answers."""
    guessed = with_likely_classes(columns, known)
    fitting = [c for c in columns if guessed.holds_classes(c)]
    fitting = [c for c in fitting if c.is_text] or fitting
    in_lists = [c for c in fitting if c.group and not is_called(c.group, *headings.VERDICTS)]
    # Beside X and Z, Y is a person and not the label.
    letters = [c for c in fitting if len(c.key) == 1]
    people = [c for c in fitting if not is_called(c, *_NO_PERSON) or (c in letters and letters[1:])]
    kept = headed_as_annotators(columns) or in_lists or people or fitting or list(columns)
    groups = list(dict.fromkeys(str(c.group) for c in kept))
    if len(groups) > 1:
        raise two_readings(table, "the answers", groups, groups)
    if others := [c.title for c in fitting if c not in kept]:
        warn(
            f"In {table.source}, these are not read as annotators: {listing(others)}. To choose, "
            "use FILE::COLUMNS."
        )
    return kept


def _refuse_the_model(table: Table, columns: list[Column], items: Array, known: Known) -> None:
    """A column that always agrees with the model, where the others often do not."""
    predicted = known.predicted()
    if predicted is None or len(columns) < 2 or len(table) < MIN_ROWS:
        return
    model = np.where(items >= 0, predicted[items], -1)
    answers = np.array([known.classes_in(column) for column in columns])
    given = (answers >= 0) & (model >= 0)
    shares = ((answers == model) & given).sum(axis=1) / np.maximum(given.sum(axis=1), 1)
    best, runner_up = int(shares.argmax()), np.sort(shares)[-2]
    if shares[best] == 1 and runner_up ** given[best].sum() < _LUCK:
        prediction = "the model's prediction, which it equals on every row"
        raise with_or_without(table, columns, columns[best], "an annotator", prediction)


def _refuse_counts_too(table: Table, columns: list[Column], known: Known) -> None:
    """A list of counts beside the answers may come from other people, as in ChaosNLI."""
    for block in families([c for c in table.others(*columns) if c.group and c.is_whole], known):
        if len(block.columns) == known.classes.count and is_called(
            block.selector, headings.DISTRIBUTION
        ):
            answers = columns[0].group or keys_of(columns)
            raise two_readings(
                table, "the votes", [answers, block.selector], [answers, block.selector]
            )


def read_annotators(
    table: Table, columns: Sequence[Column], rows: Array | None, known: Known, picked: bool
) -> Reading:
    items = np.arange(len(table)) if rows is None else rows
    if not picked:
        columns = _without_verdicts(table, columns, known)
        _refuse_the_model(table, columns, items, known)
        _refuse_counts_too(table, columns, known)
    offsets = np.cumsum([0, *(len(c.coded.texts) for c in columns[:-1])])
    codes = np.column_stack([c.coded.codes for c in columns]) + offsets
    answers = Coded.merged((text for c in columns for text in c.coded.texts), codes.ravel())
    cells, aside = without_abstentions(answers, known)
    names = [c.key for c in columns]
    # The places of a list are not people.
    who = None if is_list_place(columns[0]) else np.tile(names, len(table))
    part = Part(table.source, cells, np.repeat(items, len(columns)), annotator=who)
    return Reading(part, [f"{len(names):,} annotators ({listing(names, 8)})", aside], columns)
