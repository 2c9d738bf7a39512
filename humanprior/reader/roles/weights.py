"""Row weights: one column of numbers, joined as labels are."""

from humanprior.data.parts import Part
from humanprior.errors import InputError
from humanprior.reader.formats.table import Table
from humanprior.reader.roles import ids, links
from humanprior.reader.roles.headings import is_called
from humanprior.reader.roles.known import Known, Reading
from humanprior.reader.roles.selectors import Selection

_USUAL = "((sample|row) )?weights?|w"


def read_weights(table: Table, chosen: Selection, role: str, known: Known) -> Reading:
    table = table.as_columns()
    is_alone = len(table.columns) == 1
    picked = chosen.columns or [c for c in table.columns if is_alone or is_called(c, _USUAL)]
    keys = ids.possible_ids(table.others(*picked), chosen, known.options)
    link = links.find_link(table, keys, chosen, known)
    taken = [c for c in keys if ids.is_index(c) or ids.is_plainly_id(c, known.options)]
    columns = picked or table.others(link.column if link else None, *taken)
    if len(columns) != 1:
        raise InputError(
            f"{table.source} must have one column of weights. Pick it: {table.source}::COLUMN"
        )
    keys = [c for c in keys if c is not columns[0]]
    rows, how = links.rows_of_items(table, link, keys, known)
    part = Part(table.source, table.numbers(columns, None), rows)
    told = "weights" if is_alone else f"weights in {columns[0].title}"
    return Reading(part, [told, how], [columns[0], links.id_column(link, keys)], len(table), keys)
