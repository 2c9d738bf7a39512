"""Labels or groups: one column, among others that may hold ids, predictions or single answers."""

from collections.abc import Sequence

from humanprior.data.class_numbers import Numbering, indices_of
from humanprior.data.coded import Coded
from humanprior.data.names import Classes
from humanprior.data.parts import Part
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import headings, ids, links
from humanprior.reader.roles.class_columns import choose_classes, one_hot, with_likely_classes
from humanprior.reader.roles.headings import is_called, is_list_place, not_called
from humanprior.reader.roles.known import Known, Reading, refuse_empty
from humanprior.reader.roles.selectors import Selection

_USUAL = (headings.TRUTH, headings.LABEL)
_ONE_ANSWER = rf"(?!(label|class) (name|id|idx|index)$)({headings.ONE_ANNOTATOR})"
_NO_LABEL = (headings.PREDICTION, headings.SPLIT, headings.ANNOTATOR, _ONE_ANSWER)


def _label_column(table: Table, columns: Sequence[Column], role: str, known: Known) -> Column:
    columns = [c for c in columns if not is_list_place(c)] or columns
    if len(columns) == 1:
        return columns[0]
    guessed = with_likely_classes(columns, known)
    fitting = [c for c in columns if role == "labels" and guessed.holds_classes(c)]
    if all(is_called(c, headings.PREDICTION) for c in fitting if c.is_text):
        # A usual heading above values that are no classes is an error to report, not to pass over.
        fitting += [c for c in columns if c not in fitting and is_called(c, *_USUAL, "groups?")]
    likely = not_called(fitting or columns, *_NO_LABEL)
    return choose_classes(table, likely, guessed, _USUAL, f"the {role}")


def read_labels(table: Table, chosen: Selection, role: str, known: Known) -> Reading:
    own_classes, table = table.classes, table.as_columns()
    picked, is_alone = chosen.roles.get("label") or chosen.columns, len(table.columns) == 1
    offered = [
        c
        for c in table.others(*picked or ())
        if not (is_called(c, *_USUAL) or known.holds_names(c))
    ]
    keys = [] if is_alone else ids.possible_ids(offered, chosen, known.options)
    link = links.find_link(table, keys, chosen, known)
    taken = [c for c in keys if ids.is_index(c) or ids.is_plainly_id(c, known.options)]
    rest = [c for c in table.others(link.column if link else None, *taken) if not c.is_blank]
    columns = picked or rest or table.columns[-1:]
    hot = one_hot(columns, known) if picked or not any(map(known.holds_names, columns)) else None
    column, flags = hot or (_label_column(table, columns, role, known), [])

    keys = [c for c in keys if c is not column]
    rows, how = links.rows_of_items(table, link, keys, known)
    if not known.partial:
        refuse_empty(table, column, "label", True if rows is None else rows >= 0)
    cells, names = column.coded, [] if column.is_typed else [c.key for c in flags]
    if own_classes and role == "labels" and column.is_whole:
        names, numbering = list(own_classes), Numbering(known.options.first_label or 0)
        indices = indices_of(cells, table.source, Classes(count=len(names)), numbering)
        cells = Coded.merged(names, indices)
    part = Part(table.source, cells, rows, Classes.named(names))
    told = role if is_alone else f"{role} in {column.title}"
    return Reading(
        part, [told, how], [column, links.id_column(link, keys), *flags], len(table), keys
    )
