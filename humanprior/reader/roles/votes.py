"""Read votes in any layout: counts by class, a column for each annotator, or a long table."""

from dataclasses import replace

from humanprior.errors import InputError
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.roles import ids, links, sheets
from humanprior.reader.roles.annotators import read_annotators
from humanprior.reader.roles.counts import named_counts, read_counts
from humanprior.reader.roles.exports import export_of
from humanprior.reader.roles.known import Known, Reading
from humanprior.reader.roles.layout import layout_by_content, positional_roles
from humanprior.reader.roles.long_table import read_long
from humanprior.reader.roles.matrices import read_matrix
from humanprior.reader.roles.selectors import Selection

LAYOUTS = ("counts", "annotators", "long")
_LONG_HINT = " If it has a row for each vote, add --votes-layout long."


def _stated_layout(chosen: Selection, is_export: bool, known: Known) -> str | None:
    if len(chosen.roles.get("label", ())) > 1:
        return "annotators"
    if known.options.votes_layout:
        return known.options.votes_layout
    if is_export or chosen.roles.keys() & {"label", "annotator", "count"}:
        return "long"
    return None


def _could_be_bare_id(column: Column) -> bool:
    """Without a header, small numbers are votes."""
    is_varied = 2 * len(column.head.coded.texts) > len(column.head)
    return bool(column.name) or ids.is_index(column) or (column.is_text and is_varied)


def read_votes(table: Table, chosen: Selection, role: str, known: Known) -> Reading:
    is_array = table.matrix is not None and table.matrix.dtype.kind not in "US"
    if is_array and known.options.votes_layout in (None, "counts"):
        return read_matrix(table, chosen, role, known)
    table, chosen = sheets.typed_in(table.as_columns(), chosen, known)
    export, chosen = export_of(table), positional_roles(table, chosen, known)
    layout = _stated_layout(chosen, export is not None, known)
    labels = chosen.roles.get("label", [])
    if labels and layout != "long":
        chosen = replace(chosen, columns=labels)
    block = named_counts(table, chosen, known) if layout in (None, "counts") else None

    offered = table.others(*(block.columns if block else chosen.columns or labels))
    if export:
        offered = export.columns(table, export.items)
    offered = [c for c in offered if not known.holds_names(c)]
    candidates = ids.possible_ids(offered, chosen, known.options, repeats=block is None)
    if table.columns[0].name is None and not chosen.roles:
        candidates = [c for c in candidates if _could_be_bare_id(c)]
    link = links.find_link(table, candidates, chosen, known)
    plain_ids = chosen.roles.get("item") or [
        c for c in candidates if ids.is_plainly_id(c, known.options) or ids.looks_like_files(c)
    ]
    item = link.column if link else next(iter(plain_ids), None)

    columns = chosen.columns or [c for c in table.others(item, *plain_ids) if not ids.is_index(c)]
    if not columns:
        raise InputError(f"{table.source} has no columns of votes. Check the file.")
    if block or "classes" in chosen.roles:
        layout = layout or "counts"
    layout = layout or layout_by_content(table, columns, item, known, chosen.is_picked)
    if layout == "long":
        return read_long(table, chosen, export, link, candidates, known)

    if known.options.id_column == "none":
        link, candidates = None, []
    keys = [c for c in candidates if c is item or c.is_distinct]
    hint = _LONG_HINT if known.has_fewer_items(table) else ""
    rows, how = links.rows_of_items(table, link, keys, known, hint)
    if layout == "counts":
        found = read_counts(table, block, columns, rows, known, chosen.is_picked)
    else:
        found = read_annotators(table, columns, rows, known, chosen.is_picked)
    return Reading(found.part, [*found.told, how], [*found.used, item], len(table), keys)
