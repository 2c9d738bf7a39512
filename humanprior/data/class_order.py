"""Settle the classes and their order, and match a part's columns to them by name."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import stop, warn
from humanprior.core.types import Array
from humanprior.data.class_numbers import GAPS, class_number
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, column_order, fold, is_numbered, numbered
from humanprior.data.parts import FittedColumns, Part, scores_of

_NO_CLASS = re.compile(
    r"""(?ix) .*\.(jpe?g|png|gif|bmp|tiff?|webp|wav|mp[34])  # A file.
    | \w+://.* | \S+@\S+\.\w+  # An address.
    | A(?=.*\d)[A-Z\d]{11,}  # An MTurk worker.
    | (worker|annotator|rater|user|person|participant|subject|volunteer)[-_ ]?\d+
    | (\d{4}-\d\d-\d\d | \d\d?[./]\d\d?[./]\d{4}) ([T ].*)?  # A time.
    """
)
# Among so many answers, classes repeat.
_MIN_ANSWERS = 50
_MOSTLY_DISTINCT = 0.8


def _classes_of_scores(scores: Part, fitted: FittedColumns | None) -> Classes:
    """Columns called 0, 1, 2... are a calibrator's positions, unless its classes are so called."""
    names = scores.classes.names
    if fitted and names and is_numbered(names) and (fitted.classes.find(names) < 0).all():
        return fitted.classes if fitted.classes.names else Classes.named(numbered(len(names)))
    return scores.classes


def classes_so_far(
    parts: Mapping[str, Part], listed: Classes, fitted: FittedColumns | None
) -> Classes:
    """The order that positions follow: the user's list, else the model's, else the targets'."""
    scores, sources = scores_of(parts), [listed]
    if scores:
        sources.append(_classes_of_scores(scores, fitted))
    if fitted:
        sources.append(fitted.classes)
    for part in filter(None, map(parts.get, ("votes", "labels"))):
        # Numbered targets follow the scores' order, and do not set it.
        if not (scores and is_numbered(part.classes.names or ())):
            sources.append(part.classes)
    count = listed.count
    for part in filter(None, (scores, parts.get("votes"))):
        if not count and not isinstance(part.values, Coded):
            count = part.values.shape[-1]
    return next((classes for classes in sources if classes.names), Classes(count=count))


def _classes_in(cells: Coded, source: str) -> Classes:
    """Take the classes from the cells: the names, sorted, each in its commonest spelling."""
    commonest_last = np.argsort(np.bincount(cells.codes), kind="stable")
    spelling = {fold(cells.texts[i]): cells.texts[i] for i in commonest_last if cells.texts[i]}
    if all(class_number(name) is not None or name in GAPS for name in spelling):
        return Classes()
    if doubtful := GAPS & set(spelling):
        raise InputError(
            f"{spelling[min(doubtful)]!r} in {source} could be a class or a gap. List the classes "
            "(--classes)."
        )
    return Classes.named(sorted(spelling.values()))


def _refuse_ids_as_classes(names: Sequence[str], part: Part, role: str) -> None:
    odd = [name for name in names if _NO_CLASS.fullmatch(name)]
    is_answers = role == "votes" and isinstance(part.values, Coded) and part.count is None
    if is_answers and _MIN_ANSWERS <= len(part.values) < len(names) / _MOSTLY_DISTINCT:
        odd = list(names)
    if 2 * len(odd) >= len(names):
        raise InputError(
            f"The classes in {part.source} would be {listing(map(repr, odd), 3)}, which look like "
            "ids or people, or times. State each column's role (FILE::item=A,annotator=B,label=C), "
            "or list the classes (--classes)."
        )


def _refuse_unknown_order(classes: Classes, source: str) -> None:
    if classes.names and None in map(class_number, classes.names):
        raise InputError(
            f"The classes are ordered, but {source} does not show the order of "
            f"{listing(classes.names)}. List them from the lowest (--classes, or classes=)."
        )


def check_grades(classes: Classes) -> None:
    """Refuse numbers that were sorted as text, as in 1, 10, 2."""
    steps = np.diff(np.array([class_number(name) for name in classes.names or ()], float))
    if (steps > 0).any() and (steps < 0).any():
        raise InputError(
            f"The classes are ordered, but {listing(classes.names or (), 12)} are not in order. "
            "List them from the lowest (--classes, or classes=), and head the scores with them."
        )


def classes_of_answers(parts: Mapping[str, Part], ordered: bool = False) -> Classes:
    """Name the classes as the answers do, or else the labels, where there are no scores.

    With no columns of scores to count, a number is a name: grades from 1 to 5 stay so.
    """
    for role in ("votes", "labels"):
        if (part := parts.get(role)) is None:
            continue
        if part.classes.names or not isinstance(part.values, Coded):
            return Classes.named(part.classes.names or numbered(part.values.shape[-1]))
        names = _classes_in(part.values, part.source).names
        if names is None:
            numbers = {class_number(text): text for text in part.values.texts}
            if role == "votes" and -1 in numbers:
                raise InputError(
                    f"-1 in {part.source} could be a class or a gap. List the classes (--classes)."
                )
            names = tuple(numbers[x] for x in sorted(x for x in numbers if x not in (None, -1)))
        if len(names) > 1:
            _refuse_ids_as_classes(names, part, role)
            if ordered:
                _refuse_unknown_order(Classes.named(names), part.source)
            return Classes.named(names)
    raise InputError(
        "No scores name the classes, and the answers so far name fewer than two classes. List the "
        "classes (--classes, or classes= in Python)."
    )


def settled_classes(
    parts: Mapping[str, Part], listed: Classes, fitted: FittedColumns | None
) -> Classes:
    """As `classes_so_far`, with names from the targets' cells as a last resort, and warnings."""
    classes, scores = classes_so_far(parts, listed, fitted), scores_of(parts)
    targets = {role: parts[role] for role in ("labels", "votes") if role in parts}
    for role, part in targets.items():
        if classes.count is None and isinstance(part.values, Coded):
            classes = _classes_in(part.values, part.source)
        elif classes is not part.classes:
            continue
        if classes.names:
            _refuse_ids_as_classes(classes.names, part, role)
        if classes.names and scores:
            warn(
                "unnamed-classes",
                "The scores have no class names, so their columns are taken to be those of "
                f"{part.source}: {listing(classes.names)}. If not, give --classes.",
            )
    is_unchecked = fitted is not None and not fitted.classes.names and not listed.names
    if is_unchecked and scores and scores.classes.names:
        how = "numbers" if is_numbered(scores.classes.names) else "order"
        warn(
            "unnamed-classes",
            f"The calibrator has no class names, so the columns of {scores.source} "
            f"({listing(scores.classes.names)}) go by their {how}. Check that it was fitted so.",
        )
    return classes


def class_order(part: Part, classes: Classes) -> Array | None:
    """Columns go by name. Beside other names, the numbers 0 to K - 1 are positions."""
    names = part.classes.names
    if not names:
        return None
    by_number = is_numbered(names) and (classes.find(names) < 0).any()
    return column_order(names, numbered(len(names)) if by_number else classes, part.source)


def feature_order(part: Part, wanted: tuple[str, ...] | None) -> Array | None:
    given = part.classes.names
    if not given or not wanted or given == wanted:
        return None
    place = {name: index for index, name in enumerate(given)}
    missing = [repr(name) for name in wanted if name not in place]
    if len(missing) == len(wanted):
        stop(
            "feature-names",
            f"{part.source} has other feature names than in fit, so it may be another encoder's. "
            "Give the same features, or leave out their names to go by order.",
        )
        return None
    if missing:
        raise InputError(f"{part.source} lacks the features {listing(missing)}. Add them.")
    return np.array([place[name] for name in wanted])
