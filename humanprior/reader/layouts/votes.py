"""The layouts of votes with a row for each item or for each person."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from humanprior.data.coded import match
from humanprior.reader import headings
from humanprior.reader.answers import ids_in_headings, read_by_annotator, read_by_item
from humanprior.reader.formats.table import Column, rough_numbers
from humanprior.reader.headings import called, is_called, not_called
from humanprior.reader.joins import looks_like_files
from humanprior.reader.known import MIN_ROWS, ClassesAndIds
from humanprior.reader.layouts import answer_columns
from humanprior.reader.layouts.answer_columns import could_hold_classes, kappas, with_status
from humanprior.reader.layouts.families import ColumnGroup, families
from humanprior.reader.layouts.fits import Fit, Given, Layout, Misfit, Outcomes, Rank, stated_if
from humanprior.reader.layouts.long_table import headed_annotator, long_table
from humanprior.reader.scores import read_numbers

_NO_PERSON = (*headings.VERDICTS, *headings.NO_ANSWERS, headings.DISTRIBUTION)
_ANSWERS = (headings.ANSWER, headings.LABEL)
_COUNTS = (headings.DISTRIBUTION, r"\W*(n|votes|counts?) \*|\* (votes|counts?)")
# Below this chance, agreeing with the model on every row is no luck.
_LUCK = 1e-3
# People who answer the same question agree at least this well, as Cohen's kappa.
_LEAST_AGREEMENT = 0.1


def _compete(columns: Sequence[Column]) -> bool:
    """Where one count is high the others are low, unlike people's answers on one item."""
    values = rough_numbers(columns)
    return bool(values.sum(axis=1).var() < values.var(axis=0).sum() / 2)


def _plain_counts(given: Given) -> list[Column]:
    """Return the numbers that no heading gives another role. Beside whole ones, fractions go."""
    known, others = given.known, (*_NO_PERSON, headings.LABEL, headings.ANNOTATOR, headings.COUNT)
    columns = [c for c in given.free if not (c.is_text or c.group or known.abstains(c.key))]
    ids = {c for c in columns if c.is_whole and len(c) >= 2 * MIN_ROWS and c.is_varied}
    taken = ids.union(called(columns, *others))
    columns = [c for c in columns if known.heads_a_class(c) or c not in taken]
    whole = [column for column in columns if column.is_whole or known.heads_a_class(column)]
    return whole if 2 * len(whole) > len(columns) else columns


def _other_counts(given: Given, columns: list[Column]) -> Iterator[list[Column]]:
    """With unknown classes, a note may pass for a count, and a class may be called as a note is."""
    values = rough_numbers(columns)
    totals, zeros = values.sum(axis=1), (values == 0).mean(axis=0)
    for column in (c for c in given.free if c.is_whole and not (c.group or c in columns)):
        if np.var(totals + rough_numbers([column])[:, 0]) < 0.8 * np.var(totals):
            yield [c for c in given.free if c in (*columns, column)]
    for column, own, share in zip(columns, values.T, zeros, strict=True):
        is_never_zero = len(values) >= MIN_ROWS and share < 0.02 and np.median(zeros) > 0.2
        if len(columns) > 2 and (is_never_zero or np.array_equal(2 * own, totals)):
            yield [c for c in columns if c is not column]


def _rank_of_counts(given: Given, group: ColumnGroup) -> Rank | None:
    known, columns = given.known, group.columns
    # Raters may be numbered as the classes are, so only names state that these are classes.
    is_named = np.sum(known.classes.find([x for x in group.names if not x.isdecimal()]) >= 0) > 1
    if is_named or given.states("counts", "classes"):
        return Rank.STATED
    has_abstentions = any(map(known.abstains, (x for c in columns for x in c.coded.texts[:99])))
    has_width = known.classes.count in (None, len(columns))
    if has_abstentions or not has_width or rough_numbers(columns).min() < 0:
        return None
    if is_called(group.pattern, *_COUNTS):
        return Rank.STATED
    if known.classes.count or _compete(columns):
        return Rank.POSSIBLE
    agree = np.median(kappas(columns, known)) >= _LEAST_AGREEMENT
    return Rank.LAST_RESORT if agree else Rank.POSSIBLE


def counts(given: Given) -> Outcomes:
    """A row for each item, and a count or a share of its votes in a column for each class."""
    known = given.known
    if (picked := given.picked("classes")) is None or any(c.is_text for c in picked):
        return
    plain = picked or _plain_counts(given)
    named = [c for c in plain if known.heads_a_class(c)]
    groups = families([c for c in picked or given.free if not c.is_text], known)
    groups = [x for x in groups if not is_called(x.pattern.strip("*"), "(prob|logit|pred).*")]
    if not any(set(plain) <= set(group.columns) for group in groups):
        is_whole_set = len(named) == known.classes.count and not picked
        groups.append(ColumnGroup.plain(named if is_whole_set else plain))
    for group in (group for group in groups if len(group.columns) > 1):
        if (rank := _rank_of_counts(given, group)) is None:
            reason = f"its numbers are not a count for each of the {known.classes.count} classes"
            yield Misfit(reason, len(group.columns) - 1)
            continue
        is_open = not (picked or known.classes.count or group.pattern)
        for columns in [group.columns, *(_other_counts(given, group.columns) if is_open else ())]:
            yield Fit(given, with_status(given, {"classes": columns}), read_numbers, rank, "counts")


def _heads_items(given: Given, columns: Sequence[Column]) -> bool:
    """Whether the headings are known ids, or the names of files."""
    if given.link and (given.link.is_text or len(given.table) >= len(given.link.key)):
        return False
    heads = ids_in_headings(columns)
    keys = [key for key in given.known.keys if key.is_text or len(key) != len(columns[0])]
    shares = (np.mean(match(key.coded.texts, heads.coded.texts) >= 0) for key in keys)
    return bool(columns[0].name) and (looks_like_files(heads) or any(x > 0.5 for x in shares))


def _row_for_each_item(given: Given, columns: list[Column], is_stated: bool) -> Fit | Misfit:
    """Fit these columns as the answers on each row's item, unless the rest of the table says no."""
    table, known, roles = given.table, given.known, {"label": columns}
    is_told, ids = given.states("annotators", "label"), given.ids_beside(roles)
    named = [c for c in ids if given.item or is_called(c, *headings.ITEM) or looks_like_files(c)]
    repeats = bool(named) and not named[0].is_distinct
    who, is_lone = headed_annotator(given), not columns[1:]
    # A column headed "expert" may hold one expert's answers, beside other people's.
    is_among = set(who) <= set(columns) and not (is_lone or called(columns, *_ANSWERS))
    is_beside = given.item and not is_lone and not set(who) & set(columns)
    if (repeats and (is_lone or who)) or (who and not (is_told or is_among or is_beside)):
        return Misfit("each of its rows is one person's answer, and not an item")
    if not given.link and known.rows not in (None, len(table)):
        reason = f"it has {len(table)} rows and no known ids, but {known.source} has {known.rows}"
        return Misfit(f"{reason}. Give both the same ids, or the same rows", len(columns))
    numbers = columns if given.chosen.columns or columns[0].group else _plain_counts(given)
    if not (is_told or is_stated) and set(columns) <= set(numbers) and _compete(numbers):
        reason = "its numbers add up as counts do, but are not one for each class"
        return Misfit(f"{reason}. If they are answers, add --votes-layout annotators", len(columns))
    is_bare = not (ids or columns[1:] or known.rows)
    # Where items recur, only the headings show that the columns are people, and not questions.
    is_stated &= not repeats or bool(called(columns, headings.ONE_ANNOTATOR))
    rank = Rank.LAST_RESORT if is_bare else stated_if(is_told or is_stated)
    return Fit(given, with_status(given, roles), read_by_annotator, rank, "annotators")


def _answer_columns(given: Given) -> list[Column]:
    columns = [c for c in given.free if not is_called(c.group or c, *_NO_PERSON)]
    # A class heads its counts, but raters may be numbered as the classes are.
    columns = [c for c in columns if c.key.isdecimal() or not given.known.heads_a_class(c)]
    return [column for column in columns if could_hold_classes(column, given.known)]


def in_lists(given: Given) -> Outcomes:
    """A row for each item, with a list of its answers."""
    if given.picked("label") != []:
        return
    for head in (c for c in _answer_columns(given) if c.is_list_place and c.key.endswith("[0]")):
        places = [column for column in given.free if column.group == head.group]
        is_stated = given.known.spells_out(head) or is_called(head, headings.ANSWER)
        if is_stated or any(column.coded.texts[1:] for column in places):
            yield _row_for_each_item(given, places, is_stated)


def _by_question(columns: list[Column]) -> list[list[Column]]:
    """`Q1` and `Q2` are two questions, as are `*_tone` and `*_mood`, or `tone_*` and `mood_*`."""
    if len(called(columns, headings.ONE_ITEM)) > 1:
        return [[column] for column in columns[:3]]
    by_end = defaultdict(list)
    for column in columns:
        by_end[headings.word(column.key).rpartition(" ")[2]].append(column)
    if len(by_end) > 1 and all(run[1:] and not end.isdecimal() for end, run in by_end.items()):
        return list(by_end.values())
    runs = {name: run for name, run in headings.by_pattern(columns).items() if run[1:] and name}
    are_people = all(is_called(name, headings.ONE_ANNOTATOR) and name[-1] == "1" for name in runs)
    return [] if len(runs) < 2 or are_people else list(runs.values())


def _equal_to_model(given: Given, columns: list[Column]) -> list[Column]:
    """Find a column that always agrees with the model, where the others often do not."""
    if (predicted := given.known.predicted()) is None:
        return []
    rows = given.link.rows if given.link else np.arange(len(given.table)) % len(predicted)
    model = np.append(predicted, -1)[rows]
    answers = np.array(list(map(given.known.classes_in, columns)))
    both = (answers >= 0) & (model >= 0)
    shares = ((answers == model) & both).sum(axis=1) / np.maximum(both.sum(axis=1), 1)
    is_no_luck = shares.max() == 1 and np.sort(shares)[-2] ** both[shares.argmax()].sum() < _LUCK
    return [columns[shares.argmax()]] if is_no_luck else []


def _like_notes(columns: list[Column], known: ClassesAndIds) -> Iterator[Column]:
    """Yield the columns of numbers that agree with the others far less than those do."""
    own, n_rows = kappas(columns, known), len(columns[0])
    least = min(np.median(own) / 2, np.median(own) - 2 / n_rows**0.5)
    # In a file that is sorted by class, a batch's number agrees with the answers too.
    in_blocks = [np.count_nonzero(np.diff(c.coded.codes)) < len(c.coded.texts) for c in columns]
    for column, kappa, is_sorted in zip(columns, own, in_blocks, strict=True):
        is_odd = kappa < least or (is_sorted and n_rows > 2 * MIN_ROWS and not all(in_blocks))
        # A crowd has idlers too, but its members leave gaps or have no headings.
        if is_odd and column.name and column.is_filled.all() and not column.is_text:
            yield column


def _with_rivals(
    given: Given, columns: list[Column], fitting: list[Column]
) -> Iterator[list[Column]]:
    """Yield these annotators, and any other choice that the values suggest asking about."""
    known, is_headed = given.known, len(called(columns, headings.ONE_ANNOTATOR)) > 1
    others = [c for c in fitting if c not in columns and not answer_columns.is_twin(c, columns[0])]
    if more := [
        c for c in others if known.spells_out(c) or answer_columns.agrees(c, columns, known)
    ]:
        yield [column for column in fitting if column in (*columns, *more)]
    yield columns
    if len(columns) > 1:
        notes = [] if is_headed else list(_like_notes(columns, known))
        for odd in _equal_to_model(given, columns) + notes:
            yield [column for column in columns if column is not odd]
    yield from _by_question(columns)


def by_annotator(given: Given) -> Outcomes:
    """A row for each item, and a column for each annotator."""
    known, picked = given.known, given.picked("label")
    if picked is None or any(given.chosen.roles.get(x) for x in ("annotator", "count", "time")):
        return
    if picked:
        is_stated = any(c.is_text or is_called(c, headings.ONE_ANNOTATOR) for c in picked)
        yield _row_for_each_item(given, picked, is_stated)
        return
    people = _answer_columns(given)
    # Beside other answers, the label is the true one. Beside X and Z, Y is a person.
    labels = [c for c in called(people, headings.LABEL) if c.key != "Y" or not called(people, "x")]
    if len(people) + sum(map(known.heads_a_class, given.free)) > len(labels) + 1:
        people = [column for column in people if column not in labels]
    people = not_called([c for c in people if not c.is_list_place], headings.COUNT)
    headed = not_called(called(given.free, headings.ONE_ANNOTATOR), *_NO_PERSON)
    headed = [c for c in headed if not (c.is_fraction or c.group or c.is_borrowed)]
    # Before anyone has answered, the column is there but empty.
    headed = headed or [c for c in called(given.free, *_ANSWERS) if c.is_blank and not people][:1]
    if not (people or headed):
        yield Misfit("no column holds the classes that people chose. Pick them with FILE::COLUMNS")
    elif not _heads_items(given, people or headed):
        for columns in [headed] if headed[1:] else answer_columns.by_words(people or headed, known):
            is_answer = called(columns, *_ANSWERS)
            columns = answer_columns.without_twins(columns) if is_answer and not headed else columns
            is_stated = bool(headed or is_answer or known.spells_out(columns[0]))
            for option in _with_rivals(
                given, columns, [c for c in given.free if c in (*people, *headed)]
            ):
                yield _row_for_each_item(given, option, is_stated)


def _item_columns(given: Given, who: list[Column]) -> list[list[Column]]:
    """Return each set of columns that could be the items, the likeliest first."""
    columns = not_called([c for c in given.free if c not in who], *headings.NO_ANSWERS)
    if len(numbered := called(columns, headings.ONE_ITEM)) > 1:
        return [numbered]
    # A few people's answers on one item need not recur, but other items have them too.
    words = {c: answer_columns.words_of(c) for c in columns if not c.is_fraction}
    seen = Counter(itertools.chain(*words.values()))
    fitting = [c for c, own in words.items() if not own or any(seen[word] > 1 for word in own)]
    if given.known.classes.names:
        fitting = [c for c in words if c.is_blank or could_hold_classes(c, given.known)]
    # A heading that is unlike all the others may be a note's.
    largest = max(headings.by_pattern(list(words)).values(), key=len, default=[])
    if len(largest) <= 0.8 * len(words) or given.known.keys:
        return [fitting]
    return [largest, [c for c in words if c in largest or c in fitting]]


def by_item(given: Given) -> Outcomes:
    """A row for each person and a column for each item, as a survey has."""
    table, known, who = given.table, given.known, headed_annotator(given)
    is_told, is_narrow = given.states("items", "items"), len(table.columns) <= MIN_ROWS / 2
    is_joined = given.link and given.link.is_text
    if (picked := given.picked("items")) is None or (is_joined and not is_told):
        return
    for columns in [picked] if picked else filter(None, _item_columns(given, who)):
        others = table.others(*columns)
        names = not_called([c for c in others if c.position == 0 and c.is_distinct], headings.TIME)
        ids = [c for c in others if is_called(c, *headings.ITEM) or looks_like_files(c)]
        has_ids = given.item or any(column.name != "key" for column in ids)
        if is_told or _heads_items(given, columns):
            rank = Rank.STATED
        elif is_narrow or len(table) == known.rows or called(columns, headings.ONE_ANNOTATOR):
            continue
        elif _are_people(who or names) and not has_ids:
            rank = Rank.STATED
        elif len(columns) == known.rows or (len(columns) > len(table) and not has_ids):
            rank = stated_if(any(map(known.spells_out, columns)))
        else:
            continue
        roles = {"items": columns, "annotator": given.chosen.roles.get("annotator", who or names)}
        yield Fit(given, with_status(given, roles), read_by_item, rank, "items")


def _are_people(who: list[Column]) -> bool:
    """Whether a column gives each row to one person, by its heading or by such names as rater_1."""
    if not (who and who[0].is_distinct):
        return False
    first = who[0].coded.texts[0]
    return is_called(who[0], headings.ANNOTATOR) or is_called(first, headings.ONE_ANNOTATOR)


# By the value of --votes-layout. Where two agree, the first keeps more of who answered.
LAYOUTS: dict[str, tuple[Layout, ...]] = {
    "long": (long_table,),
    "annotators": (by_annotator, in_lists),
    "items": (by_item,),
    "counts": (counts,),
}
