"""The likelihood of pairs of answers on one item, with or without known labels.

Pairs show how far people echo each other. The likelihood of all of an item's answers would go
further, and bend "the class" into whatever people agree on, right or wrong.
"""

from dataclasses import dataclass

import numpy as np

from humanprior.core.blocks import evenly_spaced, spans, take_rows
from humanprior.core.numerics import TINY, row_sum
from humanprior.core.types import Array, Rows
from humanprior.crowd.model import LEAST, MAX_CONFUSION, CrowdModel, finite_logits
from humanprior.crowd.panel import Panel, sum_by

# Each entry is paired with this many of the next ones on its item.
_REACH = 6
# The fit looks at no more pairs × classes than this, nor at fewer pairs.
_CELLS, _PAIRS = 400_000, 1200
_BLOCK_CELLS = 50_000


@dataclass(frozen=True)
class Pairs:
    """The last entry stands for no answer, so that lone answers and bare labels are pairs too."""

    centred: Array
    known: Array
    item: Array
    label: Array
    who: Array
    rate: Array
    first: Array
    second: Array
    row: Array
    weight: Array
    lone_answers: int


def _chosen_items(panel: Panel, known: Array, n_classes: int) -> tuple[Array, int, float]:
    """Also the reach and the count of pairs. If need be, each item gets fewer."""
    entries, budget = np.diff(panel.starts), max(_CELLS / n_classes, _PAIRS)
    useful = np.flatnonzero((entries > 0) | (known >= 0))
    # Counts always need their full reach, since they are sorted by size.
    for reach in (_REACH, 1) if panel.names is not None else (_REACH,):
        steps = np.minimum(entries - 1, reach)
        pairs = np.maximum(steps * entries - steps * (steps + 1) / 2, 1)[useful].sum()
        if pairs <= budget:
            break
    chosen = evenly_spaced(len(useful), int(np.ceil(len(useful) * budget / pairs)))
    return useful[chosen], reach, min(pairs, budget)


def pairs_of(logits: Rows, panel: Panel, known: Array) -> list[Pairs]:
    """In blocks that fit the cache."""
    items, reach, n_pairs = _chosen_items(panel, known, logits.shape[1])
    # In float32, the rounding of the likelihood would steer the search.
    centred = finite_logits(take_rows(logits, items).astype(np.float64))
    step = 1 + int(len(items) * _BLOCK_CELLS / (n_pairs * logits.shape[1]))
    return [
        pairs_on(items[rows], centred[rows], panel, known, reach)
        for rows in spans(len(items), step)
    ]


def pairs_on(items: Array, centred: Array, panel: Panel, known: Array, reach: int) -> Pairs:
    near = panel.entries_of(slice(items[0], items[-1] + 1))
    kept = near.start + np.flatnonzero(np.isin(panel.item[near], items))
    item, count, nobody = np.searchsorted(items, panel.item[kept]), panel.count[kept], len(kept)
    votes = np.bincount(item, count, len(items))
    entry, bare = np.arange(nobody), np.flatnonzero(votes == 0)
    lone = entry[votes[item] == 1]
    parts = [
        (np.full(len(bare), nobody), np.full(len(bare), nobody), bare, np.ones(len(bare))),
        (lone, np.full(len(lone), nobody), item[lone], np.ones(len(lone))),
        (entry, entry, item, count * (count - 1) / 2),
    ]
    for step in range(1, reach + 1):
        first = np.flatnonzero(item[:-step] == item[step:])
        parts.append((first, first + step, item[first], count[first] * count[first + step]))
    first, second, row, weight = (np.concatenate(x) for x in zip(*parts, strict=True))
    first, second, row, weight = (x[weight > 0] for x in (first, second, row, weight))
    label = panel.label[kept]
    return Pairs(
        centred,
        known[items],
        np.append(item, 0),
        np.append(label, 0),
        np.append(panel.who[kept], 0),
        np.append(panel.rates[label], 1).astype(centred.dtype),
        first,
        second,
        row,
        weight / np.bincount(row, weight)[row],
        int(np.count_nonzero(known[items][item[lone]] < 0)),
    )


def log_likelihood(model: CrowdModel, pairs: Pairs) -> tuple[float, dict[str, Array]]:
    """With its gradient, by the fields of the model."""
    (n_items, n_classes), n_entries = pairs.centred.shape, len(pairs.item)
    from_scores = model.score_probs(pairs.centred)
    probs, lean = model.class_probs(from_scores), from_scores**model.tilt
    totals = model.to_classes(lean)
    careful = model.answer_probs(lean, totals, pairs.item, pairs.label)
    care = np.append(model.care[pairs.who[:-1]], 0).astype(probs.dtype)[:, None]
    said = care * careful + (1 - care) * pairs.rate[:, None]

    a, b = pairs.first, pairs.second
    careful_a, careful_b, said_a, said_b = careful[a], careful[b], said[a], said[b]
    both_careful = care[a] * care[b]
    surprise_b = (pairs.label[a] == pairs.label[b])[:, None] - careful_b
    covariance = careful_a * surprise_b
    allowed = (pairs.known[:, None] < 0) | (pairs.known[:, None] == np.arange(n_classes))
    prior = (probs * allowed)[pairs.row]
    joint = said_a * said_b + model.echo * both_careful * covariance
    likelihood = row_sum(prior * joint) + TINY

    # Each `d_x` is the gradient with respect to x.
    scale = pairs.weight[:, None].astype(probs.dtype) / likelihood
    d_joint = scale * prior
    d_echoed = model.echo * both_careful * d_joint
    d_said = sum_by(a, d_joint * said_b, n_entries) + sum_by(b, d_joint * said_a, n_entries)
    d_careful = care * d_said + sum_by(a, d_echoed * surprise_b, n_entries)
    d_careful -= sum_by(b, d_echoed * careful_a, n_entries)
    d_strength = row_sum(d_joint * covariance)
    d_care = row_sum(d_said * (careful - pairs.rate[:, None]))
    d_care += sum_by(a, model.echo * care[b] * d_strength, n_entries)
    d_care += sum_by(b, model.echo * care[a] * d_strength, n_entries)

    d_log_careful = d_careful * careful
    d_totals = -sum_by(pairs.item, d_log_careful, n_items) / totals
    d_log_lean = lean * model.to_answers(d_totals)
    np.add.at(d_log_lean, (pairs.item, pairs.label), row_sum(d_log_careful)[:, 0])
    d_probs = allowed * sum_by(pairs.row, scale * joint, n_items)
    rows, missed = model.missed_rows(from_scores), model.missed.astype(probs.dtype)
    d_odds = (d_probs - row_sum(d_probs * probs)) / (1 + rows @ row_sum(missed))
    d_from_scores = d_odds + model.tilt * d_log_lean / from_scores
    if len(model.missed) > 1:
        d_from_scores += d_odds @ missed.T
    soft = from_scores - LEAST / n_classes
    d_scores = soft * (d_from_scores - row_sum(soft * d_from_scores) / (1 - LEAST))
    on_diagonal = d_log_careful[np.arange(n_entries), pairs.label].sum()
    gradient = {
        "beta": np.vdot(d_scores, pairs.centred),
        "missed": rows.T @ d_odds,
        "bias": d_scores.sum(axis=0),
        "sharpness": on_diagonal + np.exp(model.sharpness) * np.vdot(d_totals, lean),
        "tilt": np.vdot(d_log_lean, np.log(from_scores)),
        "echo": np.vdot(both_careful, d_strength),
        "care": np.bincount(pairs.who[:-1], d_care[:-1, 0], len(model.care)),
    }
    if model.table is not None:
        d_table = sum_by(pairs.label, d_log_careful, n_classes).T + model.table * (
            d_totals.T @ lean
        )
        np.fill_diagonal(d_table, 0)
        capped = model.table / (MAX_CONFUSION * np.exp(model.sharpness))
        gradient["confusions"] = d_table * (1 - capped)
        gradient["sharpness"] += np.vdot(d_table, capped)
    return float(pairs.weight @ np.log(likelihood[:, 0], dtype=float)), gradient
