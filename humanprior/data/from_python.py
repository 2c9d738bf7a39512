"""Turn arrays, tensors and data frames into a checked sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data import checks
from humanprior.data.align import align
from humanprior.data.class_numbers import Numbering
from humanprior.data.coded import Coded, match
from humanprior.data.names import Classes, column_names, is_numbered, told_apart
from humanprior.data.parts import FittedColumns, Part
from humanprior.data.sample import Sample

# As crowd-kit, cleanlab and our own tables call these columns.
_ALSO_CALLED = {"item": ("task", "id"), "annotator": ("worker",)}


def is_long_table(votes: Any) -> bool:
    keys = set(votes.keys()) if isinstance(votes, Mapping) or hasattr(votes, "iloc") else set()
    return "label" in keys and bool(keys & {"item", *_ALSO_CALLED["item"]})


def _field(table: Any, name: str) -> Array | None:
    keys = [key for key in (name, *_ALSO_CALLED.get(name, ())) if key in table]
    return np.asarray(table[keys[0]]) if keys else None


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


def _long_table(table: Any, name: str, index: Any, n_items: int | None) -> Part:
    if not len(table["label"]):
        raise EmptyError(f"{name} has no rows. Check it, or leave it out.")
    who = _field(table, "annotator")
    return Part(
        name,
        Coded.of(np.asarray(table["label"])),
        _rows_of(np.asarray(_field(table, "item")), name, index, n_items),
        count=_field(table, "count"),
        annotator=None if who is None else Coded.of(who).array(),
        age_days=_field(table, "age_days"),
    )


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


def _part(value: Any, role: str, name: str, scores_are_nameless: bool) -> Part:
    if role in ("labels", "groups"):
        return Part(name, _column(value, name))
    if role == "sample_weight":
        return Part(name, checks.check_weights(value, name))
    is_sparse = role == "votes" and hasattr(value, "tocsr")
    matrix, names = value if is_sparse else checks.as_array(value, name), column_names(value)
    if not matrix.shape:
        raise InputError(f"{name} is a single value. Give one row for each item.")
    if role == "votes" and scores_are_nameless and not is_numbered(names or ()):
        warn(
            "unnamed-classes",
            f"The scores have no class names, so their columns are taken to be those of {name}: "
            f"{listing(names or ())}. If not, give classes=.",
        )
        names = None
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
    first = None if labels is None else np.asarray(checks.as_array(labels, "labels")[:1]).flat[0]
    return Numbering(meaning="names" if isinstance(first, str) else None)


def align_values(
    values: Mapping[str, Any],
    classes: Sequence[Any] | int | None = None,
    fitted: FittedColumns | None = None,
    sources: Mapping[str, str] | None = None,
    keep_zeros: bool = False,
    partial: bool = False,
) -> Sample:
    """`values` by role: logits or probs, features, labels, groups, votes. Rows go by order.

    With `partial`, an item may lack its label.
    """
    given = {role: value for role, value in values.items() if value is not None}
    name = {role: role for role in given} | dict(sources or {})
    long = given.pop("votes") if is_long_table(given.get("votes")) else None
    some_labels = given.pop("labels", None) if partial else None
    checks.check_same_index({role: v for role, v in given.items() if role != "groups"})
    if classes is None or isinstance(classes, int):
        listed = Classes(count=classes)
    else:
        listed = Classes.named(told_apart([str(x) for x in classes]))
    scores = given.get("logits", given.get("probs"))
    has_names = listed.names or column_names(scores) or (fitted and fitted.classes.names)
    is_nameless = scores is not None and not has_names
    parts = {role: _part(value, role, name[role], is_nameless) for role, value in given.items()}
    lengths = {part.source: _length(part) for part in parts.values()}
    checks.check_same_lengths(lengths)
    n_items = next(iter(lengths.values()), 0)
    index = next((value.index for value in given.values() if hasattr(value, "iloc")), None)
    if partial and long is not None and not given:
        import pandas as pd

        items = pd.Index(_field(long, "item"))
        if items.hasnans:
            raise InputError(f"{name['votes']} has a row with no item. Fill it in, or drop it.")
        index = items.unique().sort_values()
        n_items = len(index)
    if long is not None:
        parts["votes"] = _long_table(long, name["votes"], index, n_items if given else None)
        n_items = n_items or 1 + int(np.asarray(parts["votes"].rows).max())
    if some_labels is not None:
        parts["labels"], given["labels"] = _some_labels(some_labels, "labels", index, n_items)
    numbering = _numbering(given.get("labels", None if long is None else long["label"]))
    return align(
        parts,
        n_items,
        listed=listed,
        fitted=fitted,
        numbering=numbering,
        ids=np.asarray(index) if partial and index is not None else None,
        keep_zeros=keep_zeros,
        partial=partial,
    )
