"""Find the layout of a table of votes, and the roles where a row is an item or a person."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.coded import match
from humanprior.data.names import Classes
from humanprior.reader.formats.nested import spread_columns
from humanprior.reader.formats.table import Column, Table, rough_numbers
from humanprior.reader.roles import headings, selectors
from humanprior.reader.roles.blocks import ColumnGroup, alike, block_of, families, find_block
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.joins import Ids, is_index, looks_like_files
from humanprior.reader.roles.known import MIN_ROWS, SOME, Known
from humanprior.reader.roles.labels import agreement, status_role, with_likely_classes
from humanprior.reader.roles.long_table import long_roles
from humanprior.reader.roles.selectors import Roles, Selection, two_readings, with_or_without

LAYOUTS = ("counts", "annotators", "long", "items")
_NO_PERSON = (*headings.VERDICTS, *headings.NOTES)
_NO_ONE = (*_NO_PERSON, headings.ANNOTATOR)
_MARK = re.compile("[,;|]")
# Below this chance, agreeing with the model on every row is no luck.
_LUCK = 1e-3
# Fewer distinct items than this share of the rows is no accident of a few doubled rows.
_REPEATING = 0.9


def split_answers(table: Table, known: Known) -> Table:
    """Read cells such as `cat, cat, dog` as lists, unless a class has such a name."""

    def split(column: Column) -> list[Column]:
        if not column.is_text or column.group or not _MARK.search("".join(column.coded.texts)):
            return [column]
        coded = column.coded
        joined = list(filter(_MARK.search, coded.texts))
        if 2 * len(joined) < len(coded.texts) or known.classes.find(joined).max() >= 0:
            return [column]
        lists = [[*map(str.strip, _MARK.split(text))] for text in coded.texts]
        parts = Column.of([part for parts in lists for part in parts])
        repeats = any(len(set(x)) < len(x) for x in lists) and not parts.is_varied
        if not (known.holds_classes(parts) if known.classes.names else repeats):
            return [column]
        cells = Column.of([lists[code] for code in coded.codes], column.name, column.position)
        return spread_columns(Table(table.source, [cells])).columns

    return replace(table, columns=[part for column in table.columns for part in split(column)])


def _headed_as_annotators(columns: Sequence[Column]) -> list[Column]:
    """Columns such as `rater1` and `rater2`, if most are."""
    found = [c for c in columns if is_called(c, headings.ONE_ANNOTATOR) and not c.group]
    found = [c for c in found if not (c.is_fraction or is_called(c, *_NO_ONE))]
    return found if 2 * len(found) > len(columns) else []


def _apart(columns: Sequence[Column], names: Sequence[Column], known: Known) -> list[Column]:
    """Find the columns of numbers that agree with the others far less than those do."""
    numbers = [column for column in columns if column not in names]
    if len(columns) < 3 or not numbers:
        return [column for column in numbers if len(column.coded.texts) == 1]
    answers = {column: known.classes_in(column) for column in columns}
    shifts = (0, 1) if names else (0,)  # Beside names, numbers may count from 1.
    kappas = {
        c: max(agreement(own - by, answers[x]) for x in columns[:6] if x is not c for by in shifts)
        for c, own in answers.items()
    }
    usual = float(np.median([*kappas.values()]))
    return [c for c in numbers if kappas[c] < min(usual / 2, usual - 2 / len(c) ** 0.5)]


def _comes_in_blocks(column: Column) -> bool:
    """In a file that is sorted by class, a batch's number agrees with the answers too."""
    changes = int(np.count_nonzero(np.diff(column.coded.codes)))
    return len(column) > 2 * MIN_ROWS and changes < len(column.coded.texts)


def _annotators(table: Table, columns: Sequence[Column], known: Known) -> list[Column]:
    """Use each column that holds classes, or ask about it, unless it is plainly something else."""
    known, headed = with_likely_classes(columns, known), _headed_as_annotators(columns)
    fitting = [c for c in columns if c in headed or known.share_of_classes(c) >= SOME]
    # Beside X and Z, Y is a person and not the label.
    letters = [c for c in fitting if len(c.key) == 1]
    people = [c for c in fitting if not is_called(c, *_NO_PERSON) or (c in letters and letters[1:])]
    people = [c for c in people if not is_called(c.group or "-", *headings.VERDICTS)] or fitting
    if others := [c for c in fitting if c not in people and known.holds_classes(c)]:
        warn(
            "unused-input",
            f"In {table.source}, these are not read as annotators: "
            f"{listing(c.title for c in others)}. To choose, use FILE::COLUMNS.",
        )
    names = [c for c in people if known.spells_out(c)]
    sure = headed or [c for c in names or people if c.group] or names
    if len(groups := list(dict.fromkeys(c.group for c in sure if c.group))) > 1:
        raise two_readings(table, "the answers", groups, groups)
    unsure = [c for c in people if c not in sure and not c.group]
    apart = _apart([*sure, *unsure], names, known) if unsure else []
    unsure = [c for c in unsure if c not in apart or (not sure and known.holds_classes(c))]
    kept = [c for c in people if c in sure or c in unsure]
    is_mixed = not all(map(_comes_in_blocks, kept))
    for column in unsure:
        is_odd = (column in apart and kept[1:]) or (is_mixed and _comes_in_blocks(column))
        # A crowd has idlers too, but its members leave gaps or have no headings.
        if sure or (is_odd and column.name and column.is_filled.all()):
            raise with_or_without(table, "label", kept, column, "an annotator", "a note")
    return kept or list(columns)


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
        raise with_or_without(table, "label", columns, columns[best], "an annotator", prediction)


def _refuse_counts_too(table: Table, columns: list[Column], known: Known) -> None:
    """A list of counts beside the answers may come from other people, as in ChaosNLI."""
    for block in families([c for c in table.others(*columns) if c.group and c.is_whole], known):
        is_counts = is_called(block.pattern, headings.DISTRIBUTION)
        if is_counts and len(block.columns) == known.classes.count:
            both = [selectors.written(table, columns), block.pattern]
            raise two_readings(table, "the votes", both, both)


def _named_counts(table: Table, chosen: Selection, known: Known) -> ColumnGroup | None:
    """Find numbers under the classes' own names."""
    columns = chosen.columns or table.columns
    numbers = [c for c in columns if not c.is_text and not known.abstains(c.key)]
    n_named = sum(map(known.heads_a_class, numbers))
    if n_named < 2 and not any(block.fits(known) for block in families(numbers, known)):
        return None
    if chosen.is_picked or n_named not in (0, known.classes.count):
        # Alignment then names any classes that differ.
        kept = [c for c in alike(numbers) if known.heads_a_class(c) or not c.is_varied]
        return block_of(numbers if chosen.is_picked else kept, "votes", known)
    block = find_block(table, numbers, "votes", known)
    if block and n_named:  # A column of scores may have proved to be ids, which are no counts.
        block = block_of(alike(block.columns), "votes", known)
    if block is None or not block.fits(known):
        return block
    # A further column of small counts is a choice that the model lacks, such as "unknown".
    mean_total = rough_numbers(block.columns).sum(axis=1).mean()
    for column in (c for c in numbers if c not in block.columns and c.is_whole and not c.group):
        counts = rough_numbers([column])
        if counts.min() == 0 < counts.mean() < mean_total and not is_called(column, *_NO_PERSON):
            warn(
                "unknown-class",
                f"{table.source} counts {counts.sum():,g} votes for {column.key!r}, which the "
                "scores have no class for. They are left out.",
            )
    return block


def ids_in_headings(columns: Sequence[Column]) -> Column:
    """A form heads a column with the item's id, perhaps in brackets after the question."""
    return Column.of([re.sub(r"(?s).*\[(.+)\]$", r"\1", c.key) for c in columns], "item")


def _item_columns(table: Table, chosen: Selection, known: Known) -> list[Column]:
    """Return the columns of answers, if the table has a row for each person."""
    layout, columns = known.options.votes_layout, chosen.columns or table.columns
    if "items" in chosen.roles:
        return chosen.roles["items"]
    if layout != "items" and (layout or chosen.roles or len(columns) < 4):
        return []
    guessed = with_likely_classes(columns, known)
    plain = [c for c in columns if not (c.group or is_index(c) or is_called(c, headings.ANNOTATOR))]
    answers = [c for c in plain if chosen.is_picked or c.is_blank or guessed.holds_classes(c)]
    if layout or 3 * len(answers) <= 2 * len(columns):
        return answers if layout else []
    ids, keys = ids_in_headings(answers), [key for key in known.keys if key.is_text]
    matches = (np.mean(match(key.coded.texts, ids.coded.texts) >= 0) for key in keys)
    are_files = looks_like_files(ids) and "." in ids.coded.texts[0]
    if are_files or any(share > 0.5 for share in matches):
        return answers
    others = table.others(*answers)
    has_items = any(is_called(c, *headings.ITEM[:-1]) or looks_like_files(c) for c in others)
    if has_items or len(table) == known.rows or _headed_as_annotators(answers):
        return []
    people = [c for c in others if is_called(c, headings.ANNOTATOR, headings.TIME)]
    is_wide = len(answers) > max(len(table), MIN_ROWS) and answers[0].is_text
    if (people and len(answers) > 4) or is_wide or len(answers) == known.rows:
        raise InputError(
            f"{table.source} could have a row for each person and a column for each item, or the "
            "reverse. Say what its columns are: --votes-layout items or --votes-layout annotators."
        )
    return []


def _positional_roles(table: Table, chosen: Selection, known: Known) -> Selection:
    """ITEM,ANNOTATOR,LABEL or ITEM,LABEL: as picked, or as all that a file without a header has."""
    layout = known.options.votes_layout
    columns = chosen.columns or (table.columns if table.columns[0].name is None else [])
    if chosen.roles or len(columns) not in (2, 3) or layout not in (None, "long"):
        return chosen
    item, *who, label = columns
    roles = {"item": [item], "annotator": who, "label": [label]}
    if who and known.holds_names(who[0]) and not label.is_text:
        roles, (label,) = {"item": [item], "label": who, "count": [label]}, who
    guessed, is_called_item = known, is_called(item, *headings.ITEM)
    if label.is_text and not known.classes.names:
        guessed = replace(known, classes=Classes.named(label.coded.texts))
    has_items = not guessed.holds_classes(item) or (is_called_item and not known.classes.count)
    has_answers = guessed.holds_classes(label) and (chosen.is_picked or not item.is_distinct)
    fits_counts = known.classes.count in (None, len(columns)) and not known.has_fewer_items(table)
    could_be_counts = fits_counts and not (is_called_item or any(c.is_text for c in columns))
    if layout != "long" and (could_be_counts or not has_items or not has_answers):
        return chosen
    ids = {text for key in known.keys for text in key.coded.texts}
    first, second = (len(ids.intersection(c.coded.texts)) for c in columns[:2])
    if roles.get("annotator") and not chosen.is_picked and second > first:
        # Some tools write the annotator first, but annotators' numbers can match ids by chance.
        turned = roles | {"item": who, "annotator": [item]}
        if not who[0].is_text:
            both = [selectors.selector_of(table, x) for x in (roles, turned)]
            raise two_readings(table, "the items", [item.title, who[0].title], both)
        roles = turned
    return Selection(roles=roles)


def _is_long(columns: Sequence[Column], names: Sequence[Column], item: Column) -> bool:
    """`names` are those of `columns` that hold class names."""
    if len(names) > 2 and item.is_distinct:
        return False
    distinct = len(item.coded.texts)
    is_narrow = bool(names) and len(columns) < 4
    repeats = distinct < (1 if is_narrow else _REPEATING) * len(item)
    has_people = any(is_called(c, headings.ANNOTATOR) and c not in names for c in columns)
    # With one answer for each item, a count is 1 on every row.
    has_count = any(is_called(c, headings.COUNT) or c.coded.texts == ["1"] for c in columns[:2])
    return repeats or has_people or (len(columns) == 2 and (len(names) == 1 or has_count))


def _layout_of_numbers(columns: Sequence[Column], known: Known) -> str:
    """Returns "counts", "annotators" or "either", by the values alone."""
    values, n_classes = rough_numbers(columns), known.classes.count or len(columns)
    if (values != values.round()).any() or values.min() < -1:
        return "counts"
    if values.min() == -1 or any(known.abstains(x) for c in columns for x in c.coded.texts):
        return "annotators"
    # Counts pass through every small number, unlike an annotator's own code, such as 99.
    if n_classes + 1 in (over := np.unique(values[values > n_classes])) or len(over) > 2:
        return "counts"
    has_gaps = not all(column.is_filled.all() for column in columns)
    is_sparse = n_classes > 3 and np.mean(values == 0) > 0.5 and not has_gaps
    like_counts = is_sparse or np.ptp(values.sum(axis=1)) == 0
    if len(columns) == n_classes:
        return "counts" if like_counts else "either"
    return "either" if like_counts else "annotators"


def _counts_or_annotators(table: Table, numbers: list[Column], known: Known) -> str:
    # Named classes would head their counts, so a few columns of larger numbers are notes.
    if known.classes.names and numbers[0].name and len(numbers) != known.classes.count:
        fitting = [c for c in numbers if c.group or known.holds_classes(c)]
        numbers = fitting if 2 * len(fitting) > len(numbers) else numbers
    has_lists = any(c.group for c in numbers)
    block = find_block(table, numbers, "votes", known) if has_lists else None
    with_notes = _layout_of_numbers(block.columns if block else numbers, known)
    if block and (block.is_named or is_called(block.pattern, headings.DISTRIBUTION)):
        return "annotators" if with_notes == "annotators" else "counts"
    plain = [c for c in numbers if not is_called(c, *headings.NOTES)]
    without_notes = _layout_of_numbers(plain, known) if len(plain) > 1 else with_notes
    if "either" not in (with_notes, without_notes):
        return without_notes
    if "counts" in (with_notes, without_notes):
        return "counts"
    raise InputError(
        f"The {len(numbers)} columns of {table.source} could be counts by class or answers by "
        "annotator. Say which: --votes-layout counts or --votes-layout annotators."
    )


def _layout_by_content(
    table: Table, columns: Sequence[Column], item: Column | None, known: Known, picked: bool
) -> str:
    if item is None and known.has_fewer_items(table) and table.columns[0].name is not None:
        return "long"
    guessed = with_likely_classes(columns, known)
    others = [c for c in columns if not is_called(c, *headings.VERDICTS)]
    names = [c for c in others if guessed.holds_names(c)]
    if item is not None and not (picked and columns[1:]) and _is_long(columns, names, item):
        return "long"
    numbers = list(columns) if picked else alike([c for c in others if not c.is_text])
    if len(names) > 1 or len(numbers) < 2 or _headed_as_annotators(columns):
        return "annotators"
    return _counts_or_annotators(table, numbers, known)


def _stated_layout(table: Table, chosen: Selection, known: Known) -> str | None:
    roles = chosen.roles
    if len(roles.get("label", ())) > 1 or ("label" in roles and roles.get("item") == []):
        return "annotators"
    if known.options.votes_layout:
        return known.options.votes_layout
    if roles.keys() & {"label", "annotator", "count"}:
        return "long"
    return "counts" if "classes" in roles else None


def _could_be_bare_id(column: Column) -> bool:
    """Without a header, small numbers are votes."""
    is_varied = 2 * len(column.coded.texts) > len(column)
    return bool(column.name) or is_index(column) or (column.is_text and is_varied)


def vote_roles(table: Table, chosen: Selection, role: str, known: Known) -> Roles:
    if items := _item_columns(table, chosen, known):
        notes = table.others(*items)
        who = chosen.roles.get("annotator", [c for c in notes if is_called(c, headings.ANNOTATOR)])
        return {"items": items, "annotator": who[:1]} | status_role(notes, chosen)
    chosen = _positional_roles(table, chosen, known)
    layout, labels = _stated_layout(table, chosen, known), chosen.roles.get("label", [])
    block = _named_counts(table, chosen, known) if layout in (None, "counts") else None

    offered = table.others(*(block.columns if block else chosen.columns or labels))
    offered = [c for c in offered if not known.holds_names(c)]
    if table.columns[0].name is None and not chosen.roles:
        offered = [c for c in offered if _could_be_bare_id(c)]
    ids = Ids.among(table, offered, chosen, known, repeats=block is None)
    plain = ids.plain() or [*filter(looks_like_files, ids.candidates)]
    picked = labels or chosen.columns
    columns = picked or [c for c in table.others(*plain) if not is_index(c)]
    if not columns:
        raise InputError(f"{table.source} has no columns of votes. Check the file.")
    item, layout = next(iter(plain), None), layout or ("counts" if block else None)
    layout = layout or _layout_by_content(table, columns, item, known, chosen.is_picked)
    if layout == "long" and (item or not labels or len(table) != known.rows):
        return long_roles(table, chosen, ids, known)

    if known.options.id_column == "none":
        ids = replace(ids, candidates=[], link=None)
    if layout == "counts":
        columns = [c for c in columns if not known.abstains(c.key)]
        if not (picked or block or (block := find_block(table, columns, role, known))):
            raise InputError(f"{table.source} has no columns of counts. Check --votes-layout.")
        columns = block.columns if block else columns
    elif not picked:
        columns = _annotators(table, columns, known)
        rows = ids.link.codes() if ids.link else np.arange(len(table))
        if ids.link.key.is_distinct if ids.link else len(table) == known.rows:
            _refuse_the_model(table, columns, rows, known)
        _refuse_counts_too(table, columns, known)
    roles = {"item": ids.role(columns), "classes" if layout == "counts" else "label": columns}
    notes = [c for c in table.others(*columns, *roles["item"]) if not known.holds_names(c)]
    status = status_role(notes, chosen)
    if columns[1:] and status and "status" not in chosen.roles:
        raise InputError(
            f"In {table.source}, {status['status'][0].title} marks answers as void, but a row has "
            "several. Empty those cells, or give each answer a row. If the column means something "
            f"else, say so: {selectors.with_selector(table, 'status=none')}"
        )
    return roles | status
