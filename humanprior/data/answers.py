"""Check single answers, join them, and leave some out. None of this takes a model of the crowd."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import InputError, unknown
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.leakage import scramble
from humanprior.data.sample import Sample
from humanprior.data.targets import Answers

# The annotator of an answer that has no name, among answers that have.
UNNAMED = "(unnamed)"


def are_whole(answers: Answers) -> bool:
    """Whether they are numbers of votes, and not shares."""
    return not (answers.count % 1).any()


def _may_repeat(item: Array, annotator: Array) -> Array:
    """Mark the pairs whose hash comes twice, since a million names are slow to sort."""
    letters = np.ascontiguousarray(annotator, str).view(np.uint32).reshape(len(item), -1)
    weights = scramble(np.arange(letters.shape[1])) | 1
    hashes = scramble(item) + np.einsum("ij,j->i", letters, weights)
    in_order = np.sort(hashes)
    # The highest hash ends the list, so that every search lands inside it.
    twice = np.append(in_order[1:][np.diff(in_order) == 0], in_order[-1])
    return twice[np.searchsorted(twice, hashes)] == hashes


def _most_often(answers: Answers, annotator: Array) -> Array:
    """List the entries that hold each person's commonest answer on an item, the latest of each."""
    names, who = np.unique(annotator, return_inverse=True)
    pair = np.unique(answers.item * len(names) + who, return_inverse=True)[1]
    order = np.arange(len(who)) if answers.age_days is None else np.argsort(answers.age_days)
    cells = pair * answers.shape[1] + answers.label
    _, first, cell = np.unique(cells[order], return_index=True, return_inverse=True)
    times, most = np.bincount(cell, answers.count[order]), np.zeros(len(pair))
    np.maximum.at(most, pair[order[first]], times)
    return order[first][(times == most[pair[order[first]]]) & (times > 0)]


def once_each(answers: Answers) -> Answers:
    """Count a named person once on an item, with the answer that they gave most often there.

    Answers that tie are all kept, since nothing says which of them was meant.
    """
    if (who := answers.annotator) is None or not len(who):
        return answers
    rows = np.flatnonzero(_may_repeat(answers.item, who) | (answers.count != 1))
    if not len(rows := rows[~np.isin(who[rows].astype(str), ["", UNNAMED])]):
        return answers
    keep, count = np.ones(len(who), bool), answers.count.copy()
    keep[rows], count[rows] = False, 1
    keep[rows[_most_often(answers.only(rows), who[rows])]] = True
    return replace(answers, count=count).only(keep)


def without_repeats(answers: Answers, source: str) -> Answers:
    """Drop the rows that repeat a person's answer. Counts and shares are meant as they stand."""
    if (answers.count != 1).any():
        return answers
    kept = once_each(answers)
    if repeats := len(answers.item) - len(kept.item):
        warn(
            "repeated-answers",
            f"In {source}, {repeats:,} answers repeat an annotator's item, and are left out. Each "
            "person counts once on an item, with the answer that they gave most often.",
        )
    return kept


def _not_answered_again(earlier: Answers, more: Answers, names: Array, source: str) -> Answers:
    """Drop each earlier answer whose annotator answers the same item in `more`."""
    who = np.asarray(earlier.annotator)
    near = np.flatnonzero(np.isin(earlier.item, more.item) & ~np.isin(who, ["", UNNAMED]))
    later = dict(zip(zip(more.item.tolist(), names.tolist(), strict=True), more.label, strict=True))
    again = [i for i in near if (earlier.item[i], who[i]) in later]
    changed = sum(later[earlier.item[i], who[i]] != earlier.label[i] for i in again)
    if len(again) == len(who) and changed > len(who) / 10:
        raise InputError(
            f"{source} would replace every earlier answer, since it names the same annotators on "
            "the same items. If they are other people, give them other names. If it is a "
            "correction, leave out the earlier file."
        )
    if again:
        warn(
            "repeated-answers",
            f"{len(again):,} answers in {source} repeat an annotator's item from an earlier "
            "file. Each replaces the earlier answer.",
        )
    return earlier.only(np.delete(np.arange(len(who)), again))


def added(earlier: Answers, more: Answers, source: str) -> Answers:
    """Join two files' answers. Where both have one person's answer on an item, the later counts."""
    if not len(earlier.item):
        return more
    who = None
    if earlier.annotator is not None and are_whole(more):
        names = np.full(len(more.item), "") if more.annotator is None else more.annotator
        earlier = _not_answered_again(earlier, more, names, source)
        if unnamed := np.count_nonzero(names == ""):
            warn(
                "unnamed-annotators",
                f"{unnamed:,} answers in {source} name no annotator, and count as {UNNAMED}'s.",
            )
        who = np.concatenate([np.asarray(earlier.annotator), np.where(names == "", UNNAMED, names)])
    elif more.annotator is not None:
        warn(
            "unnamed-annotators",
            f"The annotators in {source} are not told apart, since earlier votes name nobody.",
        )
    item, label, count = (
        np.concatenate([getattr(earlier, field), getattr(more, field)])
        for field in ("item", "label", "count")
    )
    return Answers(max(earlier.shape, more.shape), item, label, count, who)


def without_annotators(found: Sample, names: Sequence[str], source: str) -> tuple[Sample, int]:
    """Also the number of answers that were left out."""
    if found.answers is None or found.answers.annotator is None:
        raise InputError(
            f"Annotators cannot be left out, since {source} does not say who gave each answer."
        )
    if strangers := set(names) - set(present := np.unique(found.answers.annotator).tolist()):
        raise unknown(f"annotator in {source}:", min(strangers), present)
    is_dropped = np.isin(found.answers.annotator, names)
    if is_dropped.all():
        raise InputError(f"Every annotator of {source} would be left out. Keep at least one.")
    kept = found.answers.only(~is_dropped)
    found = replace(found, answers=kept, votes=kept.counts(), dropped=(*found.dropped, *names))
    return found, int(is_dropped.sum())
