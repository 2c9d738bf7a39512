"""Arrays, tensors and data frames as the parts that `align` takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from humanprior.core import checks
from humanprior.core.align import Aligned, Fitted, Part, align
from humanprior.core.class_numbers import Numbering
from humanprior.core.coded import Coded
from humanprior.core.ids import match
from humanprior.core.names import Classes, column_names, is_numbered, told_apart
from humanprior.core.types import Array
from humanprior.errors import InputError, listing, warn

# crowd-kit and cleanlab call these columns so.
_ALSO_CALLED = {"item": "task", "annotator": "worker"}


def is_long_table(votes: Any) -> bool:
    keys = set(votes.keys()) if isinstance(votes, Mapping) or hasattr(votes, "iloc") else set()
    return "label" in keys and bool(keys & {"item", "task"})


def _field(table: Any, name: str) -> Array | None:
    key = name if name in table else _ALSO_CALLED.get(name)
    return np.asarray(table[key]) if key in table else None


def _long_table(table: Any, name: str, others: Sequence[Any]) -> tuple[Part, int]:
    """The answers and the count of items. An item is in the others' index, or else a row number."""
    item, label = _field(table, "item"), Coded.of(np.asarray(table["label"]))
    items, index = (
        Coded.of(np.asarray(item)),
        next((v.index for v in others if hasattr(v, "iloc")), None),
    )
    n_items = len(others[0]) if others else None
    if index is not None:
        if not index.is_unique:
            raise InputError(f"The index repeats, so the items of {name} cannot be found in it.")
        found = match(Coded.of(np.asarray(index)).array().tolist(), items.texts)
        if (found < 0).any():
            strangers = [text for text, row in zip(items.texts, found, strict=True) if row < 0]
            message = (
                f"{len(strangers)} items of {name} are not in the index ({listing(strangers)})"
            )
            if (found < 0).all() or index.tolist() == list(range(len(index))):
                raise InputError(
                    f"{message}. Index the scores by item, or give row numbers from 0."
                )
            warn(f"{message}, and are ignored.")
        rows = items.spread(found)
    elif n_items is None and np.asarray(item).dtype.kind not in "fiu":
        rows = items.codes
    elif np.asarray(item).dtype.kind not in "fiu":
        raise InputError(
            f"{name} names its items ({listing(items.texts, 3)}). Give the scores as a data frame "
            "with those names as its index, or give the items as row numbers from 0."
        )
    else:
        rows = checks.check_labels(item, n_items, "The item column")
    who, count, age = (_field(table, key) for key in ("annotator", "count", "age_days"))
    part = Part(
        name,
        label,
        rows,
        count=count,
        annotator=None if who is None else Coded.of(who).array(),
        age_days=age,
    )
    return part, n_items or int(rows.max()) + 1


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


def align_values(
    values: Mapping[str, Any],
    classes: Sequence[Any] | int | None = None,
    fitted: Fitted | None = None,
    sources: Mapping[str, str] | None = None,
    keep_zeros: bool = False,
) -> Aligned:
    """`values` by role: logits or probs, features, labels, groups, votes. Rows go by order."""
    given = {role: value for role, value in values.items() if value is not None}
    name = {role: role for role in given} | dict(sources or {})
    long = given.pop("votes") if is_long_table(given.get("votes")) else None
    checks.check_same_index({role: v for role, v in given.items() if role != "groups"})
    if classes is None or isinstance(classes, int):
        listed = Classes(count=classes)
    else:
        listed = Classes.named(told_apart([str(x) for x in classes]))
    parts, scores = {}, given.get("logits", given.get("probs"))
    has_names = (
        listed.names or scores is None or column_names(scores) or (fitted and fitted.classes.names)
    )
    for role, value in given.items():
        if role in ("labels", "groups"):
            parts[role] = Part(name[role], _column(value, name[role]))
            continue
        names = column_names(value)
        if role == "votes" and not has_names and not is_numbered(names or ()):
            names = None
        matrix = (
            value
            if role == "votes" and hasattr(value, "tocsr")
            else checks.as_array(value, name[role])
        )
        if not matrix.shape:
            raise InputError(f"{name[role]} is a single value. Give one row for each item.")
        parts[role] = Part(
            name[role],
            matrix,
            classes=Classes.named(
                names if role == "features" else names and checks.check_classes(names)
            ),
        )
    lengths = {
        p.source: len(p.values) if isinstance(p.values, Coded) else p.values.shape[0]
        for p in parts.values()
    }
    checks.check_same_lengths(lengths)
    n_items = next(iter(lengths.values()), 0)
    if long is not None:
        others = [v if hasattr(v, "iloc") else range(n_items) for v in given.values()]
        parts["votes"], n_items = _long_table(long, name["votes"], others)
    labels = given.get("labels", None if long is None else long["label"])
    is_text = labels is not None and isinstance(
        np.asarray(checks.as_array(labels, "labels")[:1]).flat[0], str
    )
    numbering = Numbering(meaning="names" if is_text else None)
    return align(
        parts, n_items, listed=listed, fitted=fitted, numbering=numbering, keep_zeros=keep_zeros
    )
