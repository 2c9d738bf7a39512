"""Turn arrays, tensors and data frames into a checked sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.core.findings import collecting, tell, warn
from humanprior.core.types import Array
from humanprior.data import checks
from humanprior.data.align import align
from humanprior.data.class_numbers import Numbering
from humanprior.data.class_order import classes_so_far
from humanprior.data.coded import Coded, match
from humanprior.data.names import Classes, column_names, is_numbered, told_apart
from humanprior.data.parts import FittedColumns, Part
from humanprior.data.sample import Sample
from humanprior.reader.formats.table import Column, Table
from humanprior.reader.known import ClassesAndIds, Options, Reading
from humanprior.reader.layouts.fits import Fit
from humanprior.reader.layouts.roles import fit_of

_IN_PYTHON = (
    "In Python, give counts as an array, or call the columns item, annotator and label. Give the "
    "scores as a data frame with the items as its index, or give the items as row numbers from 0."
)


def is_table(votes: Any) -> bool:
    """Whether the votes have headings, and so are read as a file with those headings would be."""
    return isinstance(votes, Mapping) or bool(column_names(votes))


def _rows_in_index(items: Coded, index: Any, name: str) -> Array:
    if not index.is_unique:
        raise InputError(f"The index repeats, so the items of {name} cannot be found in it.")
    found = match(Coded.of(np.asarray(index)).array().tolist(), items.texts)
    if strangers := [items.texts[i] for i in np.flatnonzero(found < 0)]:
        message = f"{len(strangers)} items of {name} are not in the index ({listing(strangers)})"
        if (found < 0).all() or index.tolist() == list(range(len(index))):
            raise InputError(f"{message}. Index the scores by item, or give row numbers from 0.")
        warn("unknown-ids", f"{message}, and are ignored.")
    return items.spread(found)


def _rows_of(item: Array, name: str, index: Any, n_items: int | None) -> Array:
    """Find each item's row in the other inputs' index, or else read it as a row number."""
    if index is not None:
        return _rows_in_index(Coded.of(item), index, name)
    if item.dtype.kind in "fiu":
        return checks.check_labels(item, n_items, "The item column")
    items = Coded.of(item)
    if n_items is not None:
        raise InputError(
            f"{name} names its items ({listing(items.texts, 3)}). Give the scores as a data frame "
            "with those names as its index, or give the items as row numbers from 0."
        )
    return items.codes


def _as_table(votes: Any, name: str) -> Table:
    columns = []
    for position, (heading, values) in enumerate(votes.items()):
        cells = np.asarray(values if hasattr(values, "dtype") else np.fromiter(values, object))
        if cells.dtype.kind not in "fiub":
            given = cells.astype(object)
            given[np.asarray(values.isna()) if hasattr(values, "isna") else []] = None
            cells = Column.of(given.tolist()).cells
        columns.append(Column(cells, str(heading), position))
    checks.check_same_lengths({f"{name}[{column.name!r}]": len(column) for column in columns})
    if not (columns and len(columns[0])):
        raise EmptyError(f"{name} has no rows. Check it, or leave it out.")
    return Table(name, columns)


def _read_table(votes: Any, name: str, known: ClassesAndIds, index: Any) -> tuple[Fit, Reading]:
    """Read a data frame or a dict of columns. Its items are in the index, or are row numbers."""
    if known.rows is not None:
        ids = np.arange(known.rows) if index is None else np.asarray(index)
        known = replace(known, keys=[Column(ids, getattr(index, "name", None) or "row number")])
    try:
        fit = fit_of(_as_table(votes, name), None, "votes", known)
        with collecting() as findings:
            reading = fit.read()
    except InputError as error:
        if "::" not in str(error) and "--" not in str(error):
            raise
        raise InputError(f"{str(error).rstrip('.')}. {_IN_PYTHON}") from None
    is_by_number = index is None or index.tolist() == list(range(len(index)))
    for finding in findings:
        if is_by_number and finding.code == "unknown-ids":
            raise InputError(f"{finding.replace(', and are ignored', '')} {_IN_PYTHON}")
    tell(findings)
    by_id = bool(fit.given.link) and not is_by_number
    return fit, replace(reading, part=replace(reading.part, joined_by_id=by_id))


def _column(values: Any, name: str) -> Coded:
    array = np.asarray(checks.as_array(values, name)[:] if np.ndim(values) else values)
    if not array.size or not array.ndim or array.shape[1:] not in ((), (1,)):
        raise InputError(
            f"{name} has shape {array.shape}. Give one value for each row; "
            "pass a table of counts or shares as votes."
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(
            f"{name} has a missing value at row {np.isfinite(array).argmin()}. Drop that row."
        )
    return Coded.of(array.ravel())


def _by_position(counts: Part) -> Part:
    """Beside scores with no class names, the names of counts cannot be matched."""
    if not (names := counts.classes.names) or is_numbered(names):
        return counts
    warn(
        "unnamed-classes",
        "The scores have no class names, so their columns are taken to be those of "
        f"{counts.source}: {listing(names)}. If not, give classes=.",
    )
    return replace(counts, classes=Classes())


def _verdicts(value: Any, name: str) -> Part:
    """Take one verdict for each row, or a column of them for each judge. None is no verdict."""
    import pandas as pd

    try:
        table = pd.DataFrame(
            value
            if hasattr(value, "iloc")
            else np.asarray(value.tolist() if hasattr(value, "tolist") else value, object)
        )
    except ValueError:
        raise InputError(
            f"{name} must have a row for each item, and a column for each judge."
        ) from None
    if table.empty:
        raise InputError(f"{name} is empty. Give a verdict for each item.")
    texts = [Coded.of(x.astype(object).where(x.notna(), None).to_numpy()) for _, x in table.items()]
    judges = Classes.named(told_apart([str(heading) for heading in table.columns]))
    return Part(name, np.column_stack([cells.array() for cells in texts]), classes=judges)


def _part(value: Any, role: str, name: str) -> Part:
    if role == "verdicts":
        return _verdicts(value, name)
    if role in ("labels", "groups"):
        return Part(name, _column(value, name))
    if role == "sample_weight":
        return Part(name, checks.check_weights(value, name))
    is_sparse = role == "votes" and hasattr(value, "tocsr")
    matrix, names = value if is_sparse else checks.as_array(value, name), column_names(value)
    if not matrix.shape:
        raise InputError(f"{name} is a single value. Give one row for each item.")
    if names and role != "features":
        names = checks.check_classes(names)
    return Part(name, matrix, classes=Classes.named(names))


def _some_labels(labels: Any, name: str, index: Any, n_items: int) -> tuple[Part, Array]:
    """From a label for each row, with gaps, or from a dict or Series by item. Also the values."""
    import pandas as pd

    is_by_item = isinstance(labels, Mapping) or (
        isinstance(labels, pd.Series) and (index is not None or len(labels) != n_items)
    )
    if not is_by_item:
        values = np.asarray(labels.tolist() if hasattr(labels, "tolist") else labels, object)
        if values.shape != (n_items,):
            raise InputError(
                f"{name} has shape {values.shape}, for {n_items} items. Give one for each item, "
                "with -1 or None where it is unknown, or a dict from item to label."
            )
        labels, index = pd.Series(values), None
    given = pd.Series(labels).dropna()
    if not given.index.is_unique:
        raise InputError(f"The index of {name} repeats. Give each item one label.")
    if given.empty:
        raise InputError(f"{name} holds no label at all. Check it, or leave it out.")
    rows, values = _rows_of(given.index.to_numpy(), name, index, n_items), given.to_numpy()
    return Part(name, Coded.of(values), rows), values


def _length(part: Part) -> int:
    return len(part.values) if isinstance(part.values, Coded) else part.values.shape[0]


def _numbering(labels: Any) -> Numbering:
    """How to read numbered labels. In Python, the text "2" is a name and not a position."""
    head = [] if labels is None else checks.as_array(labels, "labels")[:1]
    first = next(iter(np.asarray(head).flat), None)
    return Numbering(meaning="names" if isinstance(first, str) else None)


def _is_by_item(answers: Any, verdicts: Any) -> bool:
    """Whether these are the answers on some items, under their ids."""
    is_series = hasattr(answers, "iloc") and answers.ndim == 1
    return isinstance(answers, Mapping) or (is_series and len(answers) != len(verdicts))


def _is_reordered(values: Any, index: Any) -> bool:
    is_series = hasattr(values, "iloc") and index is not None and values.index.is_unique
    return is_series and bool(index.isin(values.index).all())


def indexed_by_item(table: Any) -> Any:
    """A data frame with a row for each item goes by its column `item` or `id`, if it has one."""
    ids = [name for name in ("item", "id") if name in getattr(table, "columns", ())]
    return table.set_index(ids[0]) if ids else table


def _beside_verdicts(given: dict[str, Any], classes: Any) -> tuple[dict[str, Any], Any]:
    """Take the ids from a column, the classes from categories, and a Series as single answers."""
    verdicts, votes = indexed_by_item(given["verdicts"]), given.get("votes")
    dtypes = (getattr(given.get(role), "dtype", None) for role in ("labels", "votes", "verdicts"))
    grades = next(
        (x.categories for x in dtypes if x is not None and getattr(x, "ordered", False)), None
    )
    if votes is not None and hasattr(votes, "iloc") and votes.ndim == 1:
        given = given | {"votes": {"item": votes.index, "label": votes}}
    return given | {"verdicts": verdicts}, grades if classes is None else classes


def check_one_model(logits: Any, probs: Any, verdicts: Any, optional: bool = False) -> None:
    count = sum(given is not None for given in (logits, probs, verdicts))
    if count > 1 or not (count or optional):
        raise InputError(
            "Give either logits (--logits) or probabilities (--probs), and not both. Hard answers "
            "(--verdicts) stand in place of either."
        )


def align_values(
    values: Mapping[str, Any],
    classes: Sequence[Any] | int | None = None,
    fitted: FittedColumns | None = None,
    sources: Mapping[str, str] | None = None,
    keep_zeros: bool = False,
    partial: bool = False,
    ordered: bool = False,
) -> Sample:
    """`values` by role: logits, probs or verdicts, features, labels, groups, votes.

    Rows go by order. With `partial`, an item may lack its label.
    """
    given = {role: value for role, value in values.items() if value is not None}
    name = {role: role for role in given} | dict(sources or {})
    if "verdicts" in given:
        given, classes = _beside_verdicts(given, classes)
    table = given.pop("votes") if is_table(given.get("votes")) else None
    by_item = "verdicts" in given and _is_by_item(given.get("labels"), given["verdicts"])
    some_labels = given.pop("labels", None) if partial or by_item else None
    checks.check_same_index({role: v for role, v in given.items() if role != "groups"})
    if classes is None or isinstance(classes, int):
        listed = Classes(count=classes)
    else:
        listed = Classes.named(told_apart([str(x) for x in classes]))
    scores = given.get("logits", given.get("probs"))
    has_names = listed.names or column_names(scores) or (fitted and fitted.classes.names)
    is_nameless = scores is not None and not has_names
    parts = {role: _part(value, role, name[role]) for role, value in given.items()}
    lengths = {part.source: _length(part) for part in parts.values()}
    checks.check_same_lengths(lengths)
    n_items = next(iter(lengths.values()), 0)
    index = next((value.index for value in given.values() if hasattr(value, "iloc")), None)
    if partial and _is_reordered(given.get("groups"), index):
        parts["groups"] = _part(given["groups"].loc[index], "groups", name["groups"])
    answers = None
    if table is not None:
        known = ClassesAndIds(Options(first_label=0), classes_so_far(parts, listed, fitted))
        known = replace(known, rows=n_items or None, source="the index", partial=partial)
        fit, reading = _read_table(table, name["votes"], known, index)
        parts["votes"], n_items = reading.part, n_items or reading.rows
        answers = (
            fit.values[0].cells[fit.values[0].is_filled][:1] if fit.layout != "counts" else None
        )
        if fit.layout != "long" and not (fit.given.link or reading.keys):
            checks.check_same_index(given | {"votes": table})
            index = getattr(table, "index", None) if index is None else index
        elif not given and reading.keys:
            import pandas as pd

            index = pd.Index(reading.keys[0].cells)
        if fit.layout == "counts" and is_nameless:
            parts["votes"] = _by_position(reading.part)
    if some_labels is not None:
        parts["labels"], given["labels"] = _some_labels(some_labels, "labels", index, n_items)
    numbering = _numbering(given.get("labels", answers))
    return align(
        parts,
        n_items,
        listed=listed,
        fitted=fitted,
        numbering=numbering,
        ids=np.asarray(index) if (partial or "verdicts" in given) and index is not None else None,
        keep_zeros=keep_zeros,
        partial=partial,
        ordered=ordered,
    )
