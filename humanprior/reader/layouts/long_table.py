"""The layout with a row for each answer: any long table, an export, or a batch."""

from collections.abc import Iterator, Sequence

from humanprior.reader import headings
from humanprior.reader.answers import read_long
from humanprior.reader.formats.table import Column, count_distinct, joined
from humanprior.reader.headings import called, is_called, not_called
from humanprior.reader.joins import is_index, looks_like_files
from humanprior.reader.layouts import answer_columns
from humanprior.reader.layouts.answer_columns import could_hold_classes, words_of
from humanprior.reader.layouts.fits import Fit, Given, Misfit, Outcomes, stated_if
from humanprior.reader.selectors import Roles, Selection

_ANSWERS = (headings.ANSWER, headings.LABEL, "score")
_NO_ITEM = (headings.COUNT, headings.TIME, headings.ONE_ANNOTATOR, *_ANSWERS, *headings.VERDICTS)
# The share of distinct rows that still counts as "all", since real tables double a few.
_NEARLY_ALL = 0.95
# In a table of more columns, two of them cross by chance.
_NARROW = 5
_STATE_ROLES = "State the roles: FILE::item=A,annotator=B,label=C"


def _recurs(column: Column) -> bool:
    return len(column.coded.texts) < _NEARLY_ALL * len(column)


def _varies_within(item: Column, column: Column) -> bool:
    return count_distinct(item, column) > len(item.coded.texts)


def _is_once_an_item(item: Column, column: Column) -> bool:
    """As an annotator is, though the items and the column's values both recur."""
    recur = _recurs(item) and 2 * len(column.coded.texts) <= len(item)
    return recur and count_distinct(item, column) >= _NEARLY_ALL * len(item)


def headed_annotator(given: Given) -> list[Column]:
    """Return the column that says who answered on each row, if the selector or a heading does."""
    # A cell under "raters" lists or counts them, unless that list was given a row for each entry.
    is_entry = any(column.is_borrowed for column in given.table.columns)
    people = called(given.free, headings.ANNOTATOR, *[headings.ANNOTATORS] if is_entry else [])
    people = [c for c in people if not (c.is_fraction or c.is_list_place or c.is_blank)]
    people = [c for c in people if not given.known.spells_out(c)]
    return given.chosen.roles.get("annotator", people[:1])


def with_positional_roles(given: Given) -> Given:
    """ITEM,ANNOTATOR,LABEL or ITEM,LABEL: as picked, or as all that a file without a header has."""
    table, chosen, known = given.table, given.chosen, given.known
    layout = known.options.votes_layout
    columns = chosen.columns or (table.columns if table.columns[0].name is None else [])
    if chosen.roles or len(columns) not in (2, 3) or layout not in (None, "long"):
        return given
    item, *who, label = columns
    roles = {"item": [item], "annotator": who, "label": [label]}
    if who and known.spells_out(who[0]) and not label.is_text:
        roles = {"item": [item], "label": who, "count": [label]}
    is_long = bool(who) and len(table) != known.rows and _is_once_an_item(item, who[0])
    if chosen.columns:
        is_answer = words_of(item) & words_of(label) or known.spells_out(item)
        has_own_words = item.is_text and not is_answer
        is_long |= has_own_words or is_called(item, *headings.ITEM) or layout == "long"
        is_long |= len(table) > (known.rows or len(table)) and not could_hold_classes(item, known)
    elif is_long:
        # Some tools write the annotator first. The last column could be counts unless it has a 0.
        could_count = label.rough.min() > 0 and could_hold_classes(who[0], known)
        is_long = given.item in (None, [item]) and not could_count
    is_long &= not any(map(known.heads_a_class, columns))
    return Given(table, Selection(roles=roles), given.role, known) if is_long else given


def _possible_items(given: Given, who: list[Column]) -> list[Column]:
    """Return each column that could name the items, where none is stated or joins."""
    columns = not_called([c for c in given.free if c not in who and not c.is_list_place], *_NO_ITEM)
    columns = [c for c in columns if len(c.coded.texts) > 1 and not given.known.spells_out(c)]
    files, shown = list(filter(looks_like_files, columns)), called(columns, "input .+")
    headed = called(columns, *headings.ITEM[:-1])
    if named := called(files, *headings.ITEM, "input .+") or files or headed or shown:
        return [c for c in named if not c.is_distinct] or named
    ids, index = called(columns, headings.ITEM[-1]), list(filter(is_index, given.table.columns))
    if repeating := [c for c in ids if not c.is_distinct]:
        return repeating
    # Without headings, an item shows by meeting each annotator once, unlike a row's own number.
    plain = [c for c in given.free if not c.is_fraction]
    people = who or (plain if len(plain) <= _NARROW else [])
    crossed = [c for c in columns if c in plain and any(_is_once_an_item(c, x) for x in people)]
    crossed.sort(key=lambda column: (column.is_varied, -len(column.coded.texts)))
    if who:
        others = called(columns, headings.ID) or [c for c in columns if c.is_text] or index
        return called(crossed, headings.ID) or crossed or ids or (others if _recurs(who[0]) else [])
    if len(plain) < 3 or given.chosen.roles.get("label"):
        return [c for c in columns if c in plain]
    return [*ids, *crossed] or [column for column in index if column.is_borrowed]


def _possible_answers(given: Given, item: Column, who: list[Column]) -> list[Roles]:
    known, stated = given.known, given.chosen.roles
    if roles := {role: own for role, own in stated.items() if role in ("label", "classes")}:
        return [roles]
    offered = [c for c in given.chosen.columns or given.free if c not in (item, *who)]
    offered = not_called([c for c in offered if not c.is_list_place], headings.REMARK)
    typed = [c for c in called(offered, headings.TYPED) if not c.is_fraction]
    others = (*headings.NO_ANSWERS, *headings.VERDICTS, headings.COUNT, headings.QUESTION)
    columns = typed or given.chosen.columns or not_called(offered, *others)
    flags = answer_columns.class_flags(typed or offered, known)
    if flags and who and not any(map(known.spells_out, columns)):
        return [{"classes": flags}]
    are_people = not who and called(columns, headings.ONE_ANNOTATOR)[1:]
    if are_people or sum(map(known.heads_a_class, columns)) > 1:
        return []
    found = answer_columns.rival_answers(columns, known, *_ANSWERS)
    # What is the same on all of an item's rows is its true label, unless only it has the heading.
    if varying := [c for c in found if _varies_within(item, c)]:
        headed = [] if called(varying, *_ANSWERS) else called(found, "label|answer")
        found = [c for c in found if c in varying or c in headed]
    # What never comes twice on an item is the annotator, unless another column could count it.
    numbers = {c for c in offered if c.is_whole and c.rough.min() > 0}
    numbers -= set(called(offered, *headings.NO_ANSWERS))
    found = [c for c in found if numbers - {c} or not _is_once_an_item(item, c)] or found
    # Where nothing says which is which, the classes are fewer than the items.
    is_open = not (who or given.item or is_called(item, *headings.ITEM))
    most = len(item.coded.texts) if is_open else len(item)
    found = [column for column in found if len(column.coded.texts) <= most]
    # Before anyone has answered, the column is there but empty.
    found = found or [c for c in called(columns, *_ANSWERS) if c.is_blank][:1]
    return [{"label": [column]} for column in found]


def _possible_counts(rest: Sequence[Column], item: Column, label: Column) -> list[list[Column]]:
    """Single answers repeat a pair of item and label. Where none does, a number may count them."""
    numbers = not_called([c for c in rest if not c.is_text], *headings.BOOKKEEPING, ".*total.*")
    # pandas heads the sizes of groups with 0.
    headed = called(numbers, headings.COUNT) or (called(numbers, "0") if _recurs(item) else [])
    # An item's total is the same on all of its rows.
    varying = [c for c in numbers if _varies_within(item, c)]
    if count_distinct(item, label) < _NEARLY_ALL * len(item):
        return [[c for c in headed if c in varying][:1]]
    if headed:
        return [[c] for c in [c for c in headed if c in varying] or headed]
    return [*([c] for c in varying if c.is_whole or len(varying) == 1), []]


def _with_details(given: Given, roles: Roles) -> Iterator[Roles]:
    """Add the annotator or else each possible count, the time and the status."""
    stated, item, who = given.chosen.roles, joined(roles["item"]), roles["annotator"]
    label = (roles.get("label") or roles["classes"])[0]
    taken = {column for columns in roles.values() for column in columns}
    rest = [c for c in given.free if not (c in taken or c.is_blank or c.is_list_place)]
    others = not_called(rest, headings.TIME, headings.QUESTION, headings.COUNT, *headings.VERDICTS)
    people = [c for c in others if (c.is_text or not rest[1:]) and _is_once_an_item(item, c)]
    if len(people) == 1 and not who and "annotator" not in stated:
        roles = roles | {"annotator": people}
    if time := stated.get("time", called(rest, headings.TIME)[:1]):
        roles = roles | {"time": time}
    # A row that names its annotator is one answer, whatever else it counts.
    is_settled = who or "count" in stated
    counts = [stated.get("count", [])] if is_settled else _possible_counts(rest, item, label)
    for count in counts:
        counted = {"count": count} if count or counts[1:] else {}
        unnamed: Roles = {"annotator": []} if count == roles["annotator"] else {}
        yield answer_columns.with_status(given, roles | counted | unnamed)


def _is_stated(given: Given, item: Column, who: list[Column], options: list[Roles]) -> bool:
    """Whether the selector, the ids or the headings say that a row is one answer."""
    labels = [column for answers in options for column in answers.get("label", ())]
    is_answer = bool(not labels or "label" in given.chosen.roles or called(labels, *_ANSWERS))
    if who and (is_answer or not could_hold_classes(who[0], given.known)):
        return True
    is_item = given.item or is_called(item, *headings.ITEM[:-1]) or looks_like_files(item)
    # Any nested list makes its item recur, and several columns of answers may be annotators.
    is_one = len(labels) == 1 and (given.known.spells_out(labels[0]) or not item.is_borrowed)
    recurs = _recurs(item) or called(given.free, headings.COUNT)
    return bool(is_item and recurs and (is_answer or is_one))


def long_table(given: Given) -> Outcomes:
    """A row for each answer, with its item, and perhaps its annotator or a count, and a time."""
    stated, who, known = given.chosen.roles, headed_annotator(given), given.known
    if "items" in stated or stated.get("label", [])[1:] or ("classes" in stated and not who):
        return
    is_told = bool(who) or given.states("long", "count")
    if stated.get("item") == [] or (not (is_told or given.item) and len(given.table) == known.rows):
        return
    possible = [] if given.item else answer_columns.without_twins(_possible_items(given, who))
    items = [given.item] if given.item else [[column] for column in possible]
    if not items:
        yield Misfit(f"no column names the items. {_STATE_ROLES}", len(who))
    for columns in items:
        item = joined(columns)
        if not (options := _possible_answers(given, item, who)):
            yield Misfit(f"no column holds people's answers. {_STATE_ROLES}", 1 + len(who))
        rank = stated_if(_is_stated(given, item, who, options))
        for answers in options:
            for roles in _with_details(given, {"item": columns, "annotator": who} | answers):
                if is_told or not item.is_distinct or (roles.get("count") and not given.free[3:]):
                    yield Fit(given, roles, read_long, rank, "long")
