"""Settle rows and class order, for the command, the pipeline and Python alike."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.core import checks, targets
from humanprior.core.answers import Answers
from humanprior.core.blocks import join, map_blocks, take_rows
from humanprior.core.class_numbers import (
    GAPS,
    Numbering,
    class_number,
    doubtful_positions,
    indices_of,
    is_gap,
    means_names,
)
from humanprior.core.coded import Coded
from humanprior.core.names import Classes, column_order, fold, is_numbered, numbered
from humanprior.core.types import Array, Rows, Sparse
from humanprior.errors import InputError, listing, warn

_ID_OR_PERSON = re.compile(
    r"(?i).*\.(jpe?g|png|gif|bmp|tiff?|webp|wav|mp[34])|\w+://.*|\S+@\S+\.\w+|A(?=.*\d)[A-Z\d]{11,}"
    r"|(worker|annotator|rater|user|person|participant|subject|volunteer)[-_ ]?\d+"
)


@dataclass(frozen=True)
class Part:
    """One input, in its own order: a matrix, or `Coded` labels, groups or single answers."""

    source: str
    values: Any
    # For each row, its item or -1. None where the rows go by order.
    rows: Array | None = None
    # What the input itself calls its columns, or its numbered labels.
    classes: Classes = Classes()
    # False where the columns' order is ours, since each row listed the classes in its own.
    in_order: bool = True
    # Of single answers, where known.
    count: Array | None = None
    annotator: Array | None = None
    age_days: Array | None = None


@dataclass(frozen=True)
class Fitted:
    """The columns that a calibrator was fitted on."""

    classes: Classes
    features: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Aligned:
    """Checked values, with a row for each item and a column for each class."""

    logits: Rows | None = None
    labels: Array | None = None
    votes: Sparse | None = None
    features: Rows | None = None
    groups: Array | None = None
    classes: tuple[str, ...] | None = None
    feature_names: tuple[str, ...] | None = None
    answers: Answers | None = None
    ids: Array | None = None
    # Whether the scores' columns had another order than `classes`.
    reordered: bool = False


def _scores(parts: Mapping[str, Part]) -> Part | None:
    return parts.get("logits", parts.get("probs"))


def _unrelated(part: Part, classes: Classes) -> bool:
    return bool((classes.find(part.classes.names or ()) < 0).all())


def _order_of(part: Part, classes: Classes) -> Array | None:
    """Columns go by name. Beside other names, the numbers 0 to K - 1 are positions."""
    if not (names := part.classes.names):
        return None
    by_number = is_numbered(names) and (classes.find(names) < 0).any()
    return column_order(names, numbered(len(names)) if by_number else classes, part.source)


def classes_so_far(parts: Mapping[str, Part], listed: Classes, fitted: Fitted | None) -> Classes:
    """The order that positions follow: the user's list, else the model's, else the targets'."""
    scores, count = _scores(parts), listed.count
    sources = [listed, *([scores.classes] if scores else []), *([fitted.classes] if fitted else [])]
    if (
        scores
        and fitted
        and is_numbered(scores.classes.names or "-")
        and _unrelated(scores, fitted.classes)
    ):
        # A calibrator without names calls its classes 0, 1, 2..., so these columns name them.
        sources[1] = (
            fitted.classes
            if fitted.classes.names
            else Classes.named(numbered(scores.values.shape[-1]))
        )
    for role in ("votes", "labels"):
        # Numbered targets follow the scores' order, and do not set it.
        if role in parts and not (scores and is_numbered(parts[role].classes.names or ())):
            sources.append(parts[role].classes)
    for part in filter(None, [scores, parts.get("votes")]):
        count = count or (None if isinstance(part.values, Coded) else part.values.shape[-1])
    return next((classes for classes in sources if classes.names), Classes(count=count))


def _classes_in(cells: Coded, source: str) -> Classes:
    """With nothing else to go by: the names that occur, sorted, each in its commonest spelling."""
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


def _refuse_ids_as_classes(names: Sequence[str], source: str) -> None:
    if 2 * len(odd := [name for name in names if _ID_OR_PERSON.fullmatch(name)]) >= len(names):
        raise InputError(
            f"The classes in {source} would be {listing(map(repr, odd), 3)}, which look like ids or "
            "people. State each column's role (FILE::item=A,annotator=B,label=C), or list the "
            "classes (--classes)."
        )


def _settled_classes(parts: Mapping[str, Part], listed: Classes, fitted: Fitted | None) -> Classes:
    classes, scores = classes_so_far(parts, listed, fitted), _scores(parts)
    targets_given = [parts[role] for role in ("labels", "votes") if role in parts]
    for part in targets_given:
        if classes.count is None and isinstance(part.values, Coded):
            part = replace(part, classes=(classes := _classes_in(part.values, part.source)))
        if classes is part.classes and classes.names:
            _refuse_ids_as_classes(classes.names, part.source)
            if scores:
                warn(
                    "The scores have no class names, so their columns are taken to be those of "
                    f"{part.source}: {listing(classes.names)}. If not, give --classes."
                )
    if fitted and not fitted.classes.names and scores and scores.classes.names and not listed.names:
        how = "numbers" if is_numbered(scores.classes.names) else "order"
        warn(
            f"The calibrator has no class names, so the columns of {scores.source} "
            f"({listing(scores.classes.names)}) go by their {how}. Check that it was fitted so."
        )
    return classes


def _in_columns(values: Any, order: Array | None) -> Any:
    return values if order is None else np.asarray(values[:])[:, order]


def _feature_order(part: Part, fitted: Fitted | None) -> Array | None:
    given, wanted = part.classes.names, fitted and fitted.features
    if not given or not wanted or given == wanted:
        return None
    place = {name: index for index, name in enumerate(given)}
    if len(missing := [name for name in wanted if name not in place]) == len(wanted):
        warn(f"{part.source} has other feature names than in fit, so its columns go by order.")
        return None
    if missing:
        raise InputError(
            f"{part.source} lacks the features {listing(map(repr, missing))}. Add them."
        )
    return np.array([place[name] for name in wanted])


@dataclass(frozen=True)
class _Items:
    count: int
    ids: Array | None

    def rows_in(self, part: Part) -> Array:
        """For each item, a row of the part, or -1."""
        if part.rows is None:
            return np.arange(self.count)
        rows = np.full(self.count, -1)
        rows[part.rows[part.rows >= 0]] = np.flatnonzero(part.rows >= 0)
        return rows

    def missing(self, part: Part) -> str | None:
        lacking = np.flatnonzero(self.rows_in(part) < 0)
        names = lacking if self.ids is None else self.ids[lacking]
        return (
            f"{part.source} has no row for {len(names)} items ({listing(names)})"
            if len(names)
            else None
        )


def _single_answers(
    part: Part,
    items: _Items,
    classes: Classes,
    numbering: Callable[[Array], Numbering],
    labels: Array | None,
) -> Answers:
    cells, rows = part.values, np.asarray(part.rows)
    keep = ~cells.spread([is_gap(text, classes) for text in cells.texts]) & (rows >= 0)
    if not keep.any():
        raise InputError(f"{part.source} holds no vote at all. Check the file.")
    cells, rows = cells.take(keep), rows[keep]
    odd = [t for t in cells.texts if classes.index(t) < 0 and class_number(t) is None]
    fix = f" If it means no answer, set it aside: --abstain {odd[0]!r}." if odd else ""
    chosen = indices_of(cells, part.source, classes, numbering(rows), fix)
    count = np.ones(len(rows)) if part.count is None else part.count[keep]
    extras = (None if x is None else x[keep] for x in (part.annotator, part.age_days))
    width = classes.count or 1 + int(max(chosen.max(), 0 if labels is None else labels.max()))
    return Answers((items.count, width), rows, chosen, count, *extras)


def _counts(
    part: Part, items: _Items, classes: Classes, numbering: Callable[[Array], Numbering]
) -> Sparse:
    votes = checks.check_votes(
        part.values, None if part.classes.names else classes.count, part.source
    )
    if part.rows is not None:
        rows = items.rows_in(part)
        votes = targets.scale_rows(votes[np.maximum(rows, 0)], rows >= 0)
        votes.eliminate_zeros()
    names, voted = part.classes.names, np.flatnonzero(targets.has_votes(votes))
    if not names or names == numbered(len(names)):
        # pandas heads nameless columns 0, 1, 2..., and classes may be called so too.
        top, found = targets.plurality(votes)[voted], classes.find(names or ())
        if not (
            names
            and found.min() >= 0
            and means_names(found[top], top, part.source, classes, numbering(voted))
        ):
            if why := numbering(voted).no_order:
                raise doubtful_positions(part.source, why)
            return checks.check_votes(votes, classes.count, part.source) if names else votes
    order = _order_of(part, classes)
    ordered = votes if order is None else votes[:, order].sorted_indices()
    return checks.check_votes(ordered, classes.count, part.source)


def align(
    parts: Mapping[str, Part],
    n_items: int,
    *,
    listed: Classes = Classes(),
    fitted: Fitted | None = None,
    numbering: Numbering = Numbering(),
    ids: Array | None = None,
    keep_zeros: bool = False,
) -> Aligned:
    """Bring the parts, by role, into one order of items and of classes.

    The classes end in the order of `fitted`, else of `listed`, else of the scores. An item that has
    no label is left out. With `keep_zeros`, a probability of 0 becomes a logit of -inf.
    """
    items, scores = _Items(n_items, ids), _scores(parts)
    classes, found = _settled_classes(parts, listed, fitted), Aligned(ids=ids)
    final = fitted.classes if fitted and fitted.classes.names else classes
    to_final = column_order(classes.names, final, "The input") if classes.names else None
    if scores:
        order = _order_of(scores, classes)
        logits = checks.check_scores(
            _in_columns(scores.values, order),
            are_probs="probs" in parts,
            name=scores.source,
            keep_zeros=keep_zeros,
        )
        if logits.shape[1] != classes.count:
            raise InputError(
                f"{scores.source} has {logits.shape[1]} columns, but there are {classes.count} "
                "classes. Give one column for each class."
            )
        found = replace(
            found,
            logits=logits,
            reordered=to_final is not None or (order is not None and fitted is not None),
        )
        if not listed.names and not scores.in_order:
            numbering = replace(
                numbering, no_order=f"{scores.source} does not show the model's order"
            )
        elif not listed.names and to_final is not None:
            why = "the scores' columns are in another order than the calibrator's classes"
            numbering = replace(numbering, no_order=why)

    @functools.cache
    def predicted() -> Array | None:
        if found.logits is not None:
            return join(map_blocks(lambda block, _: block.argmax(axis=1), found.logits))
        return found.labels

    def for_items(rows: Array) -> Numbering:
        return replace(
            numbering,
            predicted=lambda: None if predicted() is None else np.asarray(predicted())[rows],
        )

    if part := parts.get("features"):
        if part.rows is not None and (missing := items.missing(part)):
            raise InputError(f"{missing}. Add them.")
        values = part.values if part.rows is None else take_rows(part.values, items.rows_in(part))
        features = checks.check_features(
            _in_columns(values, _feature_order(part, fitted)), part.source
        )
        found = replace(
            found,
            features=features,
            feature_names=(fitted and fitted.features) or part.classes.names,
        )
    complete = np.ones(n_items, bool)
    for role in ("labels", "groups"):
        if part := parts.get(role):
            if missing := items.missing(part):
                warn(f"{missing}, so these are left out.")
            rows = items.rows_in(part)
            present, indices = np.flatnonzero(rows >= 0), np.zeros(n_items, np.int64)
            cells = part.values.take(rows[present])
            indices[present] = (
                cells.codes
                if role == "groups"
                else indices_of(cells, part.source, classes, for_items(present))
            )
            found, complete = replace(found, **{role: indices}), complete & (rows >= 0)  # type: ignore[arg-type]
            predicted.cache_clear()
    if part := parts.get("votes"):
        if missing := items.missing(part):
            warn(f"{missing}.")
        if isinstance(part.values, Coded):
            answers = _single_answers(part, items, classes, for_items, found.labels)
            found = replace(
                found,
                answers=answers,
                votes=checks.check_votes(answers.counts(), None, part.source),
            )
        else:
            found = replace(found, votes=_counts(part, items, classes, for_items))
    found = replace(found, classes=final.names)
    found = found if complete.all() else _only(found, np.flatnonzero(complete))
    return found if to_final is None else _in_class_order(found, to_final)


def _only(found: Aligned, rows: Array) -> Aligned:
    kept = {
        name: values[rows] if name == "votes" else take_rows(values, rows)
        for name in ("logits", "labels", "votes", "features", "groups", "ids")
        if (values := getattr(found, name)) is not None
    }
    return replace(found, answers=found.answers and found.answers.take(rows), **kept)


def _in_class_order(found: Aligned, order: Array) -> Aligned:
    moved = np.argsort(order)
    return replace(
        found,
        logits=_in_columns(found.logits, order),
        labels=None if found.labels is None else moved[found.labels],
        votes=None if found.votes is None else found.votes[:, order].sorted_indices(),
        answers=found.answers and replace(found.answers, label=moved[found.answers.label]),
    )
