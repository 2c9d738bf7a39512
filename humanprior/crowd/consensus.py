"""Combine a few people's answers, and a model's scores if there are any, into labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from humanprior.arrays.questions import for_each_question
from humanprior.arrays.values import align_values, check_one_model
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import EmptyError, InputError
from humanprior.core.findings import stop, warn
from humanprior.core.numerics import softmax
from humanprior.core.types import Array
from humanprior.crowd.agreement import Agreement, krippendorff_alpha
from humanprior.crowd.annotators import Annotators
from humanprior.crowd.crowd import Crowd
from humanprior.crowd.findings import SAMPLE_SIZE, checking_order, findings
from humanprior.crowd.fitting import ENOUGH_CHECKED_ITEMS, share_unchecked
from humanprior.crowd.items import doubtful, item_columns, joined, next_rows
from humanprior.crowd.screening import crowd_of, without_flagged
from humanprior.data.checks import check_number
from humanprior.data.class_numbers import class_number
from humanprior.data.coded import Coded
from humanprior.data.diagnosis import findings_of
from humanprior.data.names import numbered
from humanprior.data.sample import Sample
from humanprior.data.targets import has_votes

if TYPE_CHECKING:
    import pandas as pd

_ROWS_FOR_ORDER = 2048


@dataclass(frozen=True)
class Consensus:
    """What `consensus` found. Every table has the scores' rows, in their order.

    With no scores, the index is that of the vote counts, or a long table's items in sorted order.

    Parameters
    ----------
    items : data frame
        For each item: `label`, `confidence`, `votes`, `priority`, `given` (its known label or most
        voted class), `given_wrong` (the chance that this is wrong) and `disagreement` (the chance
        that two more people differ).
    class_probs : data frame of N rows and K columns
        The probability that each class is the true one.
    next_votes : data frame of N rows and K columns
        How the next people would vote.
    annotators : data frame or None
        For each annotator: `answers`, `skill` (the share of their answers that are right, as the
        consensus judges them), `unreliable`, `reason`, `skill_low`, `skill_high` and `random`
        (whether they click at random). The two ends are a 95% interval, which does not hold where
        most of the crowd makes the same mistake. None if the votes name nobody.
    agreement : named tuple or None
        Krippendorff's `alpha`, which is ordinal for grades, its 95% interval from `low` to
        `high`, and the number of `items` with two or more answers. None if there are fewer than 20
        such items, or if all their answers are the same.
    notes : tuple of str
        What the command prints: how far the confidence is tested, whether the scores helped, the
        agreement, and any two groups of annotators who answer differently.

    Examples
    --------
    >>> import humanprior
    >>> found = humanprior.consensus([[2.0, 0.0], [0.0, 2.0]] * 20, [[2, 0], [0, 2]] * 20)
    >>> found.items["label"].tolist()[:2]
    [0, 1]
    """

    items: "pd.DataFrame"
    class_probs: "pd.DataFrame"
    next_votes: "pd.DataFrame"
    annotators: "pd.DataFrame | None"
    agreement: Agreement | None = None
    notes: tuple[str, ...] = ()

    def to_check(self) -> "pd.Index":
        """Return a random sample of 100 items, whose true classes would test the confidence.

        Give those classes to `consensus` as `labels`, and `notes` reports the test.

        Returns
        -------
        index
            Some of the index of `items`. The same items always give the same sample.

        Examples
        --------
        >>> import humanprior
        >>> len(humanprior.consensus(votes=[[3, 0], [0, 3]] * 80).to_check())
        100
        """
        return self.items.index[checking_order(self.items.index.to_numpy())[:SAMPLE_SIZE]]

    def ask_next(self, count: int) -> "pd.DataFrame":
        """Return the items on which one more vote is worth most.

        Parameters
        ----------
        count : int
            How many. Items with a known label are never among them.

        Returns
        -------
        data frame
            Those rows of `items`, best first.

        Examples
        --------
        >>> import humanprior
        >>> logits, votes = [[4.0, 0.0]] * 40 + [[0.1, 0.0]], [[2, 0]] * 40 + [[0, 0]]
        >>> humanprior.consensus(logits, votes).ask_next(1).index.tolist()
        [40]
        """
        check_number("count", count, 1)
        return self.items.iloc[next_rows(self.items["priority"].to_numpy(), int(count))]

    def doubts(self) -> "pd.DataFrame":
        """Return the items whose given label is probably wrong, or that people disagree on.

        Returns
        -------
        data frame
            Those rows of `items` with a column `reason`, the likeliest errors first.

        Examples
        --------
        >>> import humanprior
        >>> logits, votes = [[4.0, 0.0], [0.0, 4.0]] * 20, [[9, 0], [0, 9]] * 19 + [[9, 0], [4, 5]]
        >>> humanprior.consensus(logits, votes).doubts()["reason"].to_dict()
        {39: 'people keep disagreeing'}
        """
        rows, reasons = doubtful({name: column.to_numpy() for name, column in self.items.items()})
        return self.items.iloc[rows].assign(reason=reasons)


def _warn_of_little_evidence(crowd: Crowd) -> None:
    checked, answered = crowd.panel.checked_items(crowd.known), np.count_nonzero(crowd.panel.votes)
    has_scores = crowd.logits.shape[1] > 0
    if not answered and (crowd.known < 0).all():
        whose = "the model's own, and unchecked" if has_scores else "a guess"
        warn("no-answers", f"There are no answers yet, so the confidence is {whose}.")
    elif share_unchecked(crowd.panel, crowd.known):
        warn(
            "few-repeats",
            f"Few items ({checked}) have a second answer or a known label, so people's errors can "
            "hardly be measured. The labels, confidence, doubts and skills rest partly on a "
            "default. Get a second "
            f"answer, or the true label, for {ENOUGH_CHECKED_ITEMS} answered items.",
        )


def _check_order(found: Sample, names: Mapping[str, str]) -> None:
    """A fault must show on all rows, and on the model's surer half.

    Votes are asked for where the model is guessing, and the surer half may hold only a few classes.
    """
    top = join(map_blocks(lambda z, _: softmax(z).max(axis=1), found.logits))
    is_rated = np.any([has_votes(found.distribution(x)) for x in found.targets], axis=0)
    rows = np.flatnonzero((top >= np.median(top)) & is_rated)[:_ROWS_FOR_ORDER]
    surer = found.take(rows)
    if codes := {finding.code for finding in findings_of(surer)}:
        for finding in findings_of(found, sources=names):
            if finding.code in codes:
                (stop if finding.stops else warn)(finding.code, finding)


def checked_crowd(
    found: Sample, sources: Mapping[str, str], drop_unreliable: bool
) -> tuple[Crowd, Annotators | None]:
    """Fit, with the warnings that a user needs. The annotators include any who were left out."""
    names = {"votes": "votes", "labels": "labels"} | dict(sources)
    if found.has_scores:
        _check_order(found, names)
    crowd = crowd_of(found, names["votes"])
    annotators = crowd.annotators(found.classes or numbered(found.n_classes))
    if (kept := without_flagged(found, annotators, drop_unreliable)).dropped != found.dropped:
        crowd = crowd_of(kept)
    _warn_of_little_evidence(crowd)
    return crowd, annotators


def _class_names(found: Sample, votes: Any, are_given: bool) -> Array:
    """Name the classes in the tables. Those that came from numbers in the votes stay numbers."""
    names = found.classes or numbered(found.n_classes)
    if found.classes and (are_given or found.has_scores):
        return np.array(names)
    if found.answers is None or found.has_scores:
        return np.arange(len(names)) if names == numbered(len(names)) else np.array(names)
    for _, values in votes.items():
        said = np.asarray(values)
        if said.dtype.kind in "fiub" and set(Coded.of(said).texts) - {""} == set(names):
            return np.array([class_number(name) for name in names]).astype(said.dtype)
    return np.array(names)


@for_each_question(lambda each: dict(each.parts))
def consensus(
    logits: Any = None,
    votes: Any = None,
    *,
    probs: Any = None,
    verdicts: Any = None,
    labels: Any = None,
    classes: Sequence[Any] | None = None,
    ordered: bool = False,
    multi_label: bool = False,
    drop_unreliable: bool = False,
) -> Consensus:
    """Label items from whatever answers exist. It needs no true labels, and no model.

    A model whose scores are given must not have been trained on these answers. Do not use the
    result to score that model, because the result leans toward it.

    Parameters
    ----------
    logits : array of shape (N, K), optional
        The model's logits, for N items and K classes.
    votes : array of shape (N, K), or a long table
        Vote counts, or a table with the columns `item`, `label` and optionally `annotator`. An
        item may have no votes.
    probs : array of shape (N, K), optional
        The model's probabilities. Give these or `logits`, and not both.
    verdicts : array of shape (N,) or (N, J)
        The hard answers of J judges, in place of the model's scores.
    labels : dict, Series or array of shape (N,), optional
        Classes that are known to be true, by item. In an array, -1 or None means unknown.
    classes : sequence of K names, optional
        The class names in column order. By default, a data frame's column names, or with no scores
        the answers that occur.
    ordered : bool
        Whether the classes are grades, in the order given. The agreement is then ordinal.
    multi_label : bool
        Whether each column is a yes-or-no question. `PerQuestion` says how to give those, and how
        to give several questions.
    drop_unreliable : bool
        Leave out the flagged annotators. Without it, their answers count for less.

    Returns
    -------
    Consensus
        Tables of the items and of the annotators. With several questions, a dict of them.

    Examples
    --------
    >>> import humanprior
    >>> logits, votes = [[2.0, 0.0], [0.0, 2.0]] * 20, [[2, 0], [0, 2]] * 19 + [[0, 3], [0, 0]]
    >>> found = humanprior.consensus(logits, votes, classes=["cat", "dog"])
    >>> found.items["label"].tolist()[-2:]
    ['dog', 'dog']
    >>> answers = {"item": ["a.png", "b.png"] * 3, "label": ["cat", "dog"] * 3}
    >>> humanprior.consensus(votes=answers).items["label"].to_dict()
    {'a.png': 'cat', 'b.png': 'dog'}
    """
    import pandas as pd

    check_one_model(logits, probs, verdicts, optional=True)
    scores = next((x for x in (logits, probs, verdicts) if x is not None), None)
    if scores is None and votes is None:
        raise InputError("Give votes, a model's logits or probabilities, or both.")
    values = {"logits": logits, "probs": probs, "verdicts": verdicts}
    values |= {"votes": votes, "labels": labels}
    try:
        found = align_values(values, classes, partial=True, ordered=ordered)
    except EmptyError:
        if scores is None:
            raise
        found = align_values(values | {"votes": None}, classes, partial=True, ordered=ordered)
    crowd, annotators = checked_crowd(found, {}, drop_unreliable)
    names = _class_names(found, votes, classes is not None)
    if scores is None:
        index = pd.Index(found.item_ids())
    else:
        index = scores.index if hasattr(scores, "iloc") else pd.RangeIndex(len(found))
    blocks, agreement = list(crowd.items()), krippendorff_alpha(crowd.panel, ordered)
    how_to_check = "find the true classes of the items in to_check(), and give them as labels."

    def by_class(parts: list[Array]) -> "pd.DataFrame":
        return pd.DataFrame(np.concatenate(parts), index, names, copy=False)

    return Consensus(
        pd.DataFrame(joined([item_columns(block, names) for block in blocks]), index),
        by_class([block.class_probs for block in blocks]),
        by_class([block.next_votes for block in blocks]),
        annotators and pd.DataFrame(vars(annotators)).set_index("annotator"),
        agreement,
        tuple(findings(crowd, agreement, index.to_numpy(), how_to_check, ordered)),
    )
