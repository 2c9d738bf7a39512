"""Estimate each annotator's care and skill, and test for random clicking and for habits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from humanprior.core.numerics import safe_log
from humanprior.core.types import Array
from humanprior.crowd.panel import Panel
from humanprior.crowd.posterior import LeftOut

# Each test flags an honest annotator, among all of them together, with at most this probability.
_FALSE_ALARMS = 0.01
# Each test weighs an honest value against an unreliable one, so that small faults never count
# however many answers show them. The first is care, as a share of a typical annotator's.
_HONEST_CARE, _RANDOM_CARE = 0.6, 0.15
# The second is the share of a class's items that get one other answer out of habit.
_SLIP, _HABIT = 0.12, 0.95
# A view shows as agreement that differs from chance by this share, and this many standard errors.
_VIEW, _CLEAR = 0.1, 3.5
_PSEUDO_ANSWERS = 10
_Z_95 = 1.96
# Of 0, 0.5 and 1, the least at which the intervals cover 95% of ten public crowds' annotators.
_LASTING_DOUBT = 0.5


@dataclass(frozen=True)
class Annotators:
    """One entry for each annotator. `reason` is empty for those who are not flagged.

    Of those who are, the `random` ones' answers say nothing of the items.
    """

    annotator: Array
    answers: Array
    skill: Array
    unreliable: Array
    reason: Array
    skill_low: Array
    skill_high: Array
    random: Array


def _care(panel: Panel, usual: float, expected: Array) -> Array:
    """The share of each annotator's answers that are better explained by care than by chance."""
    care = np.full(panel.n_annotators, usual)
    answers = np.bincount(panel.who, minlength=len(care))
    start, chance = _PSEUDO_ANSWERS * usual, panel.rates[panel.label]
    for _ in range(8):
        mine = care[panel.who]
        careful = mine * expected / (mine * expected + (1 - mine) * chance)
        care = (np.bincount(panel.who, careful, len(care)) + start) / (answers + _PSEUDO_ANSWERS)
    return care


def _skill(panel: Panel, right: Array, answers: Array) -> tuple[Array, Array, Array]:
    """Return each annotator's expected share of right answers, and its 95% interval.

    It is Wilson's interval, widened twice for the doubt about which answers are right. Part of that
    doubt averages out over an annotator's answers. Part does not, since a consensus that misjudges
    one of their answers misjudges similar ones too.
    """
    skill, doubt = (
        np.bincount(panel.who, x, len(answers)) / answers for x in (right, right * (1 - right))
    )
    variance = np.maximum(skill * (1 - skill), 1e-12)
    pull = _Z_95**2 * (1 + doubt / variance) / answers
    middle, half = skill + pull / 2, np.sqrt(pull * variance + pull**2 / 4)
    middle, half = middle / (1 + pull), half / (1 + pull) + _LASTING_DOUBT * doubt
    return skill, np.maximum(middle - half, 0), np.minimum(middle + half, 1)


def _chances(panel: Panel, care: Array | float, expected: Array) -> Array:
    return care * expected + (1 - care) * panel.rates[panel.label]


def _careless(panel: Panel, care: Array, left_out: LeftOut) -> Array:
    """Mark those who follow the other evidence far less than a typical annotator does."""

    def total(high: float, low: float) -> Array:
        one, other = (safe_log(_chances(panel, x, left_out.expected)) for x in (high, low))
        return np.bincount(panel.who, one - other, len(care))

    # The typical annotator is found among those who beat chance, who may be a minority.
    able = care[total(0.3, 0) > 0]
    if not able.size:
        return np.zeros(len(care), bool)
    typical = float(np.median(able))
    evidence = total(_RANDOM_CARE * typical, _HONEST_CARE * typical)
    return evidence > np.log(len(care) / _FALSE_ALARMS)


def _beyond_chance(labels: Array, others: Array) -> float:
    """Return how much more often paired answers match than their rates explain, if clearly so."""
    if not len(labels):
        return 0
    chance = np.bincount(others, minlength=labels.max() + 1)[labels].mean() / len(others)
    excess = np.mean(labels == others) - chance
    return float(excess) if excess**2 > _CLEAR**2 * chance * (1 - chance) / len(labels) else 0


def _has_a_view(panel: Panel, who: int, is_careless: Array, tops: Array) -> bool:
    """Chance neither opposes the other evidence, nor agrees with those who also ignore it."""
    theirs = np.flatnonzero(panel.who == who)
    entries, place = panel.entries_on(panel.item[theirs])
    is_peer = is_careless[panel.who[entries]] & (panel.who[entries] != who)
    with_peers = _beyond_chance(panel.label[theirs][place[is_peer]], panel.label[entries[is_peer]])
    return max(with_peers, -_beyond_chance(panel.label[theirs], tops[theirs])) > _VIEW


def _habits(panel: Panel, care: Array, left_out: LeftOut) -> list[tuple[int, int, int, int, int]]:
    """(annotator, class, answer, times, items) of each habit. Only answers that occur are tried."""
    n_classes, mine = len(panel.rates), care[panel.who]
    usual = _chances(panel, mine, left_out.expected)
    if_top = _chances(panel, mine, left_out.expected_if_top)

    def evidence(follows_habit: bool) -> Array:
        change = left_out.top_prob * (follows_habit - if_top)
        return safe_log(usual + _HABIT * change) - safe_log(usual + _SLIP * change)

    rows, in_row, items = np.unique(
        panel.who * n_classes + left_out.top, return_inverse=True, return_counts=True
    )
    cells, in_cell, times = np.unique(
        in_row * n_classes + panel.label, return_inverse=True, return_counts=True
    )
    row, answer = np.divmod(cells, n_classes)
    who, true = np.divmod(rows[row], n_classes)
    against = evidence(False)
    total = np.bincount(in_row, against)[row] + np.bincount(in_cell, evidence(True) - against)
    found = (answer != true) & (total > np.log(len(rows) / _FALSE_ALARMS))
    return list(
        zip(*(x[found].tolist() for x in (who, true, answer, times, items[row])), strict=True)
    )


def _clicking_in_words(labels: Array, tops: Array, classes: Sequence[str]) -> str:
    said, seen = (np.bincount(x, minlength=len(classes)) / len(x) for x in (labels, tops))
    favourite = int(np.argmax(said - seen))
    if said[favourite] > 0.8:
        return (
            f"answers {classes[favourite]} on {said[favourite]:.0%} of their items, where the "
            f"other evidence says so on {seen[favourite]:.0%}"
        )
    return (
        f"seems to click at random: agrees with the other evidence on "
        f"{np.mean(labels == tops):.0%} of their items, where chance gives {said @ seen:.0%}"
    )


def judge_annotators(
    panel: Panel, usual: float, left_out: LeftOut, right: Array, classes: Sequence[str]
) -> Annotators:
    """`usual` is the crowd's skill, and `right` the probability that each answer is right."""
    care = _care(panel, usual, left_out.expected)
    habits: dict[int, list[str]] = {}
    for who, true, answer, times, items in sorted(
        _habits(panel, care, left_out), key=lambda x: -x[3]
    ):
        text = f"answers {classes[answer]} on {times:,} of {items:,} items of class {classes[true]}"
        habits.setdefault(who, []).append(text)
    reasons = np.full(len(care), "", object)
    for who, found in habits.items():
        more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
        reasons[who] = f"has a habit: {'; '.join(found[:3])}{more}"
    is_careless, random = _careless(panel, care, left_out), np.zeros(len(care), bool)
    for who in np.flatnonzero(is_careless).tolist():
        theirs = panel.who == who
        labels = panel.label[theirs]
        # Someone who swaps classes is far from random, and is better described by their habits.
        if _has_a_view(panel, who, is_careless, left_out.top):
            reasons[who] = reasons[who] or "differs from the other evidence, and not at random"
        elif not reasons[who] or np.bincount(labels).max() > 0.8 * len(labels):
            reasons[who] = _clicking_in_words(labels, left_out.top[theirs], classes)
            random[who] = True
    answers = np.bincount(panel.who, minlength=len(care))
    skill, low, high = _skill(panel, right, answers)
    names = np.asarray(panel.names)
    return Annotators(names, answers, skill, reasons != "", reasons.astype(str), low, high, random)
