"""Bring all inputs into one order of rows and classes, for files and Python values alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from humanprior.core.blocks import join, map_blocks, take_rows
from humanprior.core.errors import EmptyError, InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array, Rows, Sparse
from humanprior.data import checks, targets
from humanprior.data.answers import added, without_repeats
from humanprior.data.class_numbers import Numbering, class_number, indices_of, is_gap, means_names
from humanprior.data.class_order import (
    check_grades,
    class_order,
    classes_of_answers,
    feature_order,
    settled_classes,
)
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, column_order, hash_names, is_numbered, numbered
from humanprior.data.parts import FittedColumns, Part, is_opinion, scores_of
from humanprior.data.sample import Sample, no_scores
from humanprior.data.targets import Answers
from humanprior.data.verdicts import Verdicts, classes_beside_verdicts


def _in_columns(values: Any, order: Array | None) -> Any:
    return values if order is None else np.asarray(values[:])[:, order]


@dataclass(frozen=True)
class _Frame:
    """The items and the classes that each part is brought into."""

    n_items: int
    ids: Array | None
    classes: Classes
    numbering: Numbering
    # What numbered classes can be compared with: the model's scores, or else the labels.
    logits: Rows | None = None
    labels: Array | None = None
    # Whether an item may lack its label and its votes.
    partial: bool = False

    def rows_in(self, part: Part) -> Array:
        """For each item, a row of the part, or -1."""
        if part.rows is None:
            return np.arange(self.n_items)
        rows = np.full(self.n_items, -1)
        rows[part.rows[part.rows >= 0]] = np.flatnonzero(part.rows >= 0)
        return rows

    def missing(self, part: Part) -> str:
        """Describe the items that the part lacks, if there are any."""
        lacking = np.flatnonzero(self.rows_in(part) < 0)
        if not len(lacking):
            return ""
        names = lacking if self.ids is None else self.ids[lacking]
        return f"{part.source} has no row for {len(names)} items ({listing(names)})"

    def numbering_of(self, items: Array) -> Numbering:
        def predicted() -> Array | None:
            if self.logits is not None:
                return join(map_blocks(lambda block, _: block.argmax(axis=1), self.logits))[items]
            return None if self.labels is None else self.labels[items]

        return replace(self.numbering, predicted=predicted)


def _for_each_item(part: Part, frame: _Frame) -> Any:
    if missing := frame.missing(part):
        raise InputError(f"{missing}. Add them.")
    return part.values if part.rows is None else take_rows(part.values, frame.rows_in(part))


def _features(part: Part, frame: _Frame, wanted: tuple[str, ...] | None) -> Rows:
    values = _for_each_item(part, frame)
    return checks.check_features(_in_columns(values, feature_order(part, wanted)), part.source)


def _indices(part: Part | None, frame: _Frame, are_classes: bool) -> Array | None:
    """Each item's label or group, or -1."""
    if part is None:
        return None
    if not frame.partial and (missing := frame.missing(part)):
        warn("unlabelled-rows", f"{missing}, or leaves them empty, so these are left out.")
    rows = frame.rows_in(part)
    if frame.partial:
        is_blank = part.values.spread([is_gap(text, frame.classes) for text in part.values.texts])
        rows[is_blank[rows]] = -1
    if (rows < 0).all():
        raise InputError(f"{part.source} holds no label at all. Check it, or leave it out.")
    present, indices = np.flatnonzero(rows >= 0), np.full(frame.n_items, -1, np.int64)
    if are_classes:
        cells = part.values.take(rows[present])
        indices[present] = indices_of(
            cells, part.source, frame.classes, frame.numbering_of(present)
        )
    else:
        indices[present] = part.values.codes[rows[present]]
    return indices


def _single_answers(part: Part, frame: _Frame) -> Answers:
    cells, rows, classes = part.values, np.asarray(part.rows), frame.classes
    keep = ~cells.spread([is_gap(text, classes) for text in cells.texts]) & (rows >= 0)
    if not keep.any():
        raise EmptyError(f"{part.source} holds no vote at all. Check the file.")
    cells, rows = cells.take(keep), rows[keep]
    odd = [text for text in cells.texts if classes.index(text) < 0 and class_number(text) is None]
    fix = f" If it means no answer, set it aside: --abstain {odd[0]!r}." if odd else ""
    chosen = indices_of(cells, part.source, classes, frame.numbering_of(rows), fix)
    count = np.ones(len(rows)) if part.count is None else part.count[keep]
    extras = (None if x is None else x[keep] for x in (part.annotator, part.age_days))
    highest = max(chosen.max(), 0 if frame.labels is None else frame.labels.max())
    return Answers((frame.n_items, classes.count or 1 + int(highest)), rows, chosen, count, *extras)


def _goes_by_position(part: Part, votes: Sparse, frame: _Frame) -> bool:
    """pandas heads nameless columns 0, 1, 2..., and classes may be called so too."""
    names = part.classes.names
    if not names:
        return True
    if names != numbered(len(names)):
        return False
    as_names = frame.classes.find(names)
    if as_names.min() < 0:
        return True
    voted = np.flatnonzero(targets.has_votes(votes))
    top, numbering = targets.plurality(votes)[voted], frame.numbering_of(voted)
    return not means_names(as_names[top], top, part.source, frame.classes, numbering)


def _counts(part: Part, frame: _Frame) -> Sparse:
    n_classes, is_named = frame.classes.count, bool(part.classes.names)
    votes = checks.check_votes(part.values, None if is_named else n_classes, part.source)
    if part.rows is not None:
        rows = frame.rows_in(part)
        votes = targets.scale_rows(votes[np.maximum(rows, 0)], rows >= 0)
        votes.eliminate_zeros()
    if _goes_by_position(part, votes, frame):
        frame.numbering.check_positions(part.source)
    elif (order := class_order(part, frame.classes)) is not None:
        votes = votes[:, order].sorted_indices()
    return checks.check_votes(votes, n_classes, part.source) if is_named else votes


def _votes_in(part: Part, frame: _Frame) -> tuple[Sparse, Answers | None]:
    if not isinstance(part.values, Coded):
        return _counts(part, frame), None
    answers = without_repeats(_single_answers(part, frame), part.source)
    return checks.check_votes(answers.counts(), None, part.source), answers


def _votes(parts: Sequence[Part], frame: _Frame) -> tuple[Sparse | None, Answers | None]:
    """Join the votes of all the parts. The answers are None where there is one table of counts."""
    if parts and not frame.partial:
        rows = [np.arange(frame.n_items) if part.rows is None else part.rows for part in parts]
        sources = " and ".join(part.source for part in parts)
        if missing := frame.missing(Part(sources, None, np.concatenate(rows))):
            warn("unrated-rows", f"{missing}.")
    votes, answers = None, None
    for part in parts:
        try:
            own_votes, own_answers = _votes_in(part, frame)
        except EmptyError:
            if frame.partial:
                continue
            raise
        if votes is None:
            votes, answers = own_votes, own_answers
        else:
            earlier, more = answers or Answers.of(votes), own_answers or Answers.of(own_votes)
            answers = added(earlier, more, part.source)
            votes = answers.counts()
    return votes, answers


def _pooled(parts: Sequence[Part]) -> Part:
    """Return the one part that names the classes, where each file may have only some of them."""
    tables = [part for part in parts if not isinstance(part.values, Coded)]
    if tables or len(parts) == 1:
        return (tables or parts)[0]
    cells = Coded.of(np.concatenate([part.values.array() for part in parts]))
    return replace(parts[0], values=cells)


def _logits(part: Part, order: Array | None, classes: Classes, **how: bool) -> Rows:
    logits = checks.check_scores(_in_columns(part.values, order), name=part.source, **how)
    if logits.shape[1] != classes.count:
        raise InputError(
            f"{part.source} has {logits.shape[1]} columns, but there are {classes.count} classes. "
            "Give one column for each class."
        )
    return logits


def _opinion(part: Part, frame: _Frame, are_probs: bool) -> Rows:
    """Another model's logits, in the items and the classes of the main scores."""
    names = part.classes.names
    if not names:
        frame.numbering.check_positions(part.source)
    elif not frame.classes.names and not is_numbered(names):
        raise InputError(
            f"{part.source} names its classes ({listing(names)}), but the main scores do not. "
            "List the classes in the main scores' order (--classes)."
        )
    joined = replace(part, values=_for_each_item(part, frame))
    return _logits(joined, class_order(part, frame.classes), frame.classes, are_probs=are_probs)


def _without_unlabelled(scores: Part, labels: Part | None) -> Part:
    """Fill the rows that will be dropped, such as a line of totals, so they pass the checks."""
    if labels is None or labels.rows is None or not isinstance(scores.values, np.ndarray):
        return scores
    rows = np.arange(len(scores.values))
    is_labelled = np.isin(rows, labels.rows)
    if is_labelled.all():
        return scores
    return replace(scores, values=scores.values[np.where(is_labelled, rows, is_labelled.argmax())])


def _why_no_order(scores: Part, differs_from_fit: bool) -> str | None:
    """The reason that classes cannot be given by position here, if there is one."""
    if not scores.in_order:
        return f"{scores.source} does not show the model's order"
    if differs_from_fit:
        return "the scores' columns are in another order than the calibrator's classes"
    return None


def _classes_of_verdicts(
    parts: Mapping[str, Part], fitted: FittedColumns | None, ordered: bool
) -> Classes:
    if fitted:
        return Classes.named(fitted.classes.names or numbered(fitted.classes.count or 0))
    return classes_beside_verdicts(parts, ordered)


def align(
    parts: Mapping[str, Part],
    n_items: int,
    *,
    more_votes: Sequence[Part] = (),
    listed: Classes = Classes(),
    fitted: FittedColumns | None = None,
    numbering: Numbering = Numbering(),
    ids: Array | None = None,
    keep_zeros: bool = False,
    partial: bool = False,
    ordered: bool = False,
) -> Sample:
    """Bring the parts, by role, into one order of items and of classes.

    The classes end in the order of `fitted`, else of `listed`, else of the scores. An item that has
    no label is left out, or with `partial` has the label -1. With `keep_zeros`, a probability of 0
    becomes a logit of -inf.
    """
    scores, all_votes = scores_of(parts), [parts["votes"], *more_votes] if "votes" in parts else []
    parts = {**parts, "votes": _pooled(all_votes)} if all_votes else parts
    ordered |= bool(fitted and fitted.ordered)
    judges = fitted.judges if fitted else None
    if fitted and bool(judges) != ("verdicts" in parts):
        kind = "verdicts (--verdicts)" if judges else "scores (--logits or --probs)"
        raise InputError(f"The calibrator was fitted on {kind}. Give those of the same model.")
    if "verdicts" in parts and any(map(is_opinion, parts)):
        raise InputError("Verdicts take no --opinion. Give each judge a column of the one file.")
    if "verdicts" in parts and not listed.names:
        listed = _classes_of_verdicts(parts, fitted, ordered)
    elif partial and not scores and not listed.names:
        listed = classes_of_answers(parts, ordered)
    classes = settled_classes(parts, listed, fitted)
    final = fitted.classes if fitted and fitted.classes.names else classes
    to_final = column_order(classes.names, final, "The input") if classes.names else None
    if ordered:
        check_grades(final)
    logits, reordered = None, False
    if scores:
        order = class_order(scores, classes)
        scores = scores if partial else _without_unlabelled(scores, parts.get("labels"))
        logits = _logits(scores, order, classes, are_probs="probs" in parts, keep_zeros=keep_zeros)
        reordered = to_final is not None or (order is not None and fitted is not None)
    if scores and not listed.names:
        numbering = replace(numbering, no_order=_why_no_order(scores, to_final is not None))
    frame = _Frame(n_items, ids, classes, numbering, logits, partial=partial)

    features, feature_names = None, None
    if part := parts.get("features"):
        wanted = fitted.features if fitted else None
        features, feature_names = _features(part, frame, wanted), wanted or part.classes.names
    labels = _indices(parts.get("labels"), frame, are_classes=True)
    groups = _indices(parts.get("groups"), frame, are_classes=False)
    votes, answers = _votes(all_votes, replace(frame, labels=labels))
    others = [part for role, part in parts.items() if is_opinion(role)]
    opinions = tuple(_opinion(part, frame, "probs" in parts) for part in others)
    weights = None
    if part := parts.get("sample_weight"):
        weights = checks.check_weights(_for_each_item(part, frame), part.source)
    found = Sample(
        no_scores(n_items) if logits is None else logits,
        labels,
        votes,
        features,
        classes=final.names,
        groups=groups,
        group_hashes=None if groups is None else hash_names(parts["groups"].values.texts)[groups],
        group_names=() if groups is None else tuple(parts["groups"].values.texts),
        feature_names=feature_names,
        reordered=reordered,
        joined_by_id=all(parts[x].joined_by_id for x in targets.TARGETS if x in parts),
        weights=weights,
        opinions=opinions,
        opinion_names=tuple(part.source for part in others),
        ids=ids,
        answers=answers,
        kind="grade" if ordered else "class",
    )
    if part := parts.get("verdicts"):
        verdicts = Verdicts.of(part, classes, numbering, judges, ordered)
        found = verdicts.scoring(found, keep_zeros)
    found = found if partial else found.complete_items()
    return found if to_final is None else _in_class_order(found, to_final)


def _in_class_order(found: Sample, order: Array) -> Sample:
    moved = np.argsort(order)
    return replace(
        found,
        logits=_in_columns(found.logits, order) if found.has_scores else found.logits,
        opinions=tuple(_in_columns(z, order) for z in found.opinions),
        labels=None if found.labels is None else np.append(moved, -1)[found.labels],
        votes=None if found.votes is None else found.votes[:, order].sorted_indices(),
        answers=found.answers and replace(found.answers, label=moved[found.answers.label]),
    )
