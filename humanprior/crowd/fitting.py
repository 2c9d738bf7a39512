"""Fit the crowd model to pairs of answers on one item, with or without known labels.

Pairs show how far people echo each other. The likelihood of all of an item's answers would go
further, and bend "the class" into whatever people agree on, right or wrong.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from humanprior.core.blocks import evenly_spaced, one_blas_thread, take_rows
from humanprior.core.numerics import row_sum, sigmoid
from humanprior.core.types import Array, Rows
from humanprior.crowd.model import LEAST, MAX_CONFUSION, CrowdModel, finite_logits, softening
from humanprior.crowd.panel import Panel, sum_by

Free, Limits = dict[str, Array], dict[str, float]

# Beyond this, the answers cannot tell a lean toward the model from the model being right.
MAX_TILT = 0.15
# With more, people who are always right could pass for people who always err together.
_MAX_ECHO = 0.1
_MAX_TABLE_CLASSES = 200
# Each entry is paired with this many of the next ones on its item.
_REACH = 6
# The fit looks at no more pairs × classes than this, nor at fewer pairs.
_CELLS, _PAIRS = 500_000, 3000
# The standard deviations of the priors on the free values.
_SPREAD = {"log_beta": 0.6, "bias": 0.5, "sharpness": 4.0, "confusions": 1.0, "care": 1.0}
_SPREAD |= {"tilt": 0.05, "echo": 0.1, "log_missed": 4.0}
_USUAL_CARE_LOGIT = 2.5
_ROUGH, _FINE = 1e-3, 1e-5
_CLEAR_NATS = 2
# Scores whose top two classes are closer or further apart than this are on some other scale.
_USUAL_GAPS = (0.5, 8)
# Where a lone answer and the model differ, nothing shows which of the two erred, and the fit
# would take people to be always right. So each lone answer strengthens the prior on `sharpness`.
_PULL_OF_LONE_ANSWER = 0.01
# That holds until this many items have a second answer or a known label, or people are seen to err
# at this rate even where the model is sure.
ENOUGH_CHECKED_ITEMS, _VISIBLE_ERROR_RATE = 100, 0.08


@dataclass(frozen=True)
class _Pairs:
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


def _chosen_items(panel: Panel, known: Array, n_classes: int) -> Array:
    entries = np.diff(panel.starts)
    useful = np.flatnonzero((entries > 0) | (known >= 0))
    pairs = np.maximum(entries * np.minimum(entries - 1, 2 * _REACH) / 2, 1)[useful].sum()
    wanted = int(np.ceil(len(useful) * max(_CELLS / n_classes, _PAIRS) / max(pairs, 1)))
    return useful[evenly_spaced(len(useful), wanted)]


def _pairs(logits: Rows, panel: Panel, known: Array) -> _Pairs:
    items = _chosen_items(panel, known, logits.shape[1])
    kept = np.flatnonzero(np.isin(panel.item, items))
    item, count, nobody = np.searchsorted(items, panel.item[kept]), panel.count[kept], len(kept)
    votes = np.bincount(item, count, len(items))
    entry, bare = np.arange(nobody), np.flatnonzero(votes == 0)
    lone = entry[votes[item] == 1]
    parts = [
        (np.full(len(bare), nobody), np.full(len(bare), nobody), bare, np.ones(len(bare))),
        (lone, np.full(len(lone), nobody), item[lone], np.ones(len(lone))),
        (entry, entry, item, count * (count - 1) / 2),
    ]
    for step in range(1, _REACH + 1):
        first = np.flatnonzero(item[:-step] == item[step:])
        parts.append((first, first + step, item[first], count[first] * count[first + step]))
    first, second, row, weight = (np.concatenate(x) for x in zip(*parts, strict=True))
    first, second, row, weight = (x[weight > 0] for x in (first, second, row, weight))
    label = panel.label[kept]
    return _Pairs(
        finite_logits(take_rows(logits, items).astype(np.float64)),
        known[items],
        np.append(item, 0),
        np.append(label, 0),
        np.append(panel.who[kept], 0),
        np.append(panel.rates[label], 1),
        first,
        second,
        row,
        weight / np.bincount(row, weight)[row],
        int(np.count_nonzero(known[items][item[lone]] < 0)),
    )


def log_likelihood(model: CrowdModel, pairs: _Pairs) -> tuple[float, dict[str, Array]]:
    """With its gradient, by the fields of the model."""
    (n_items, n_classes), n_entries = pairs.centred.shape, len(pairs.item)
    from_scores = model.score_probs(pairs.centred)
    probs, lean = model.class_probs(from_scores), from_scores**model.tilt
    totals = model.to_classes(lean)
    careful = model.answer_probs(lean, totals, pairs.item, pairs.label)
    care = np.append(model.care[pairs.who[:-1]], 0)[:, None]
    said = care * careful + (1 - care) * pairs.rate[:, None]

    a, b = pairs.first, pairs.second
    careful_a, careful_b, said_a, said_b = careful[a], careful[b], said[a], said[b]
    both_careful = care[a] * care[b]
    surprise_b = (pairs.label[a] == pairs.label[b])[:, None] - careful_b
    covariance = careful_a * surprise_b
    allowed = (pairs.known[:, None] < 0) | (pairs.known[:, None] == np.arange(n_classes))
    prior = (probs * allowed)[pairs.row]
    joint = said_a * said_b + model.echo * both_careful * covariance
    likelihood = row_sum(prior * joint)

    # Each `d_x` is the gradient with respect to x.
    scale = pairs.weight[:, None] / likelihood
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
    d_probs = allowed * sum_by(pairs.row, scale * joint, n_items) / (1 + model.missed.sum())
    d_from_scores = d_probs + model.tilt * d_log_lean / from_scores
    soft = from_scores - LEAST / n_classes
    d_scores = soft * (d_from_scores - row_sum(soft * d_from_scores) / (1 - LEAST))
    on_diagonal = d_log_careful[np.arange(n_entries), pairs.label].sum()
    gradient = {
        "beta": np.vdot(d_scores, pairs.centred),
        "missed": d_probs.sum(axis=0) - np.vdot(d_probs, probs),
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
    return float(pairs.weight @ np.log(likelihood[:, 0])), gradient


def _usual(n_classes: int, panel: Panel) -> Free:
    """The free values before any answer is seen. Without names, everyone is careful."""
    values = {
        "log_beta": np.zeros(1),
        "bias": np.zeros(n_classes),
        "log_missed": np.full(n_classes, np.log(LEAST / n_classes)),
        "sharpness": np.log([n_classes - 1]) + 1,
        "tilt": np.array([MAX_TILT]),
        "echo": np.zeros(1),
    }
    if n_classes <= _MAX_TABLE_CLASSES:
        values["confusions"] = np.zeros((n_classes, n_classes))
    if panel.names is not None:
        values["care"] = np.full(panel.n_annotators, _USUAL_CARE_LOGIT)
    return values


def _model(free: Free) -> CrowdModel:
    return CrowdModel(
        beta=np.exp(free["log_beta"]).item(),
        bias=free["bias"],
        missed=np.exp(free["log_missed"]),
        sharpness=free["sharpness"].item(),
        confusions=free.get("confusions"),
        tilt=free["tilt"].item(),
        # People who share the model's difficulties share each other's too.
        echo=free["echo"].item() + free["tilt"].item(),
        care=sigmoid(free["care"]) if "care" in free else np.ones(1),
    )


def _log_beta_for(centred: Array, least_gap: float, most_gap: float) -> Array:
    """As near to 0 as keeps the top two classes this many nats apart, on a typical item."""
    gap = np.median(-np.partition(centred, -2, axis=1)[:, -2])
    return np.log([np.clip(gap, least_gap, most_gap) / gap]) if gap > 0 else np.zeros(1)


def _optimum(
    pairs: _Pairs,
    usual: Free,
    start: Free,
    precision: Limits,
    highest: Limits,
    tolerance: float,
    held: Iterable[str] = (),
) -> tuple[Free, float]:
    """The likeliest values under normal priors around `usual`, and their loss.

    Those named in `held` stay as they start.
    """
    from scipy.optimize import Bounds, minimize

    def flat(values: Mapping[str, Array | float]) -> Array:
        return np.concatenate(
            [np.broadcast_to(values[k], x.shape).ravel() for k, x in usual.items()]
        )

    def named(vector: Array) -> Free:
        parts = np.split(vector, np.cumsum([values.size for values in usual.values()])[:-1])
        return {name: x.reshape(usual[name].shape) for name, x in zip(usual, parts, strict=True)}

    # L-BFGS needs fewer steps when each value is measured in units of about its standard error.
    weight = {name: 1 / values.size for name, values in usual.items()} | {"tilt": 100, "echo": 10}
    centres, precisions = flat(usual), flat(precision)
    units = (0.1 * len(pairs.centred) * flat(weight) + precisions) ** -0.5

    def loss(scaled: Array) -> tuple[float, Array]:
        model, away = _model(named(scaled * units)), scaled * units - centres
        value, gradient = log_likelihood(model, pairs)
        gradient["log_beta"] = gradient["beta"] * model.beta
        gradient["log_missed"] = gradient["missed"] * model.missed
        gradient["tilt"] += gradient["echo"]
        gradient["care"] *= model.care * (1 - model.care)
        return float(precisions @ away**2 / 2 - value), (precisions * away - flat(gradient)) * units

    low: Mapping[str, Array | float] = dict.fromkeys(usual, -30.0) | {
        "tilt": 0,
        "echo": 0,
        "sharpness": 0.2,
    }
    high: Mapping[str, Array | float] = dict.fromkeys(usual, 20.0) | highest
    low, high = ({**limits, **{name: start[name] for name in held}} for limits in (low, high))
    bounds, options = (
        Bounds(flat(low) / units, flat(high) / units),
        {"maxiter": 200, "ftol": tolerance},
    )
    with one_blas_thread():
        best = minimize(
            loss, flat(start) / units, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    return named(best.x * units), best.fun


def _error_rate(model: CrowdModel, panel: Panel) -> float:
    """How often a person is wrong, in a model without any lean."""
    right = np.exp(model.sharpness) / model.to_classes(np.ones((1, len(panel.rates))))
    care = model.care[panel.who].mean() if len(panel.who) else 1
    return float(1 - care * right[0] @ panel.rates - (1 - care) * panel.rates @ panel.rates)


def fit_crowd(logits: Rows, panel: Panel, known: Array) -> CrowdModel:
    """`known` has each item's true class, or -1.

    There is one fit without a lean toward the model, and one with it. In a near tie, the first
    wins where enough items are checked, and otherwise the second, which is more cautious.
    """
    leaning = _usual(logits.shape[1], panel)
    usual = leaning | {"tilt": np.zeros(1)}
    if not len(panel.item) and (known < 0).all():
        return _model(usual)
    pairs = _pairs(logits, panel, known)
    precision = {name: spread**-2.0 for name, spread in _SPREAD.items()}
    head = finite_logits(take_rows(logits, evenly_spaced(len(known), _PAIRS)))
    usual["log_beta"] = _log_beta_for(head, *_USUAL_GAPS)
    leaning["log_beta"] = usual["log_beta"] + np.log(softening(MAX_TILT))
    # The table comes second. From a poor start, it could swap the classes' meanings.
    bare = {name: values for name, values in usual.items() if name != "confusions"}
    start = bare | {"log_beta": _log_beta_for(head, 2, 2), "log_missed": usual["log_missed"] + 10}
    rough, _ = _optimum(pairs, bare, start, precision, {"tilt": 0, "echo": 0}, _ROUGH)
    highest = {"tilt": 0, "echo": _MAX_ECHO}
    plain, plain_loss = _optimum(pairs, usual, usual | rough, precision, highest, _FINE)

    # A larger β would lean people toward the model as a larger tilt does, so it has a limit too.
    highest |= {
        "tilt": MAX_TILT,
        "log_beta": plain["log_beta"].item() + np.log(softening(MAX_TILT)),
    }
    checked = panel.checked_items(known) / ENOUGH_CHECKED_ITEMS
    precision["sharpness"] += _PULL_OF_LONE_ANSWER * pairs.lone_answers / (1 + checked)
    # Refitted, the table and the bias would turn the model's own confusions into people's. But lone
    # answers leave the first table empty.
    is_mostly_lone = 2 * pairs.lone_answers > len(pairs.centred)
    held = set() if is_mostly_lone else plain.keys() & {"bias", "confusions"}
    start = plain | {"tilt": leaning["tilt"]}
    tilted, loss = _optimum(pairs, leaning, start, precision, highest, _FINE, held)
    if checked >= 1:
        is_plain = plain_loss < loss + _CLEAR_NATS
    else:
        is_visible = _error_rate(_model(plain), panel) > _VISIBLE_ERROR_RATE
        is_plain = is_visible and plain_loss < loss - _CLEAR_NATS
    if is_plain:
        return _model(plain)
    if "confusions" in held:
        # The lean explains much of what the table held, which would otherwise count twice.
        start = tilted | {"confusions": tilted["confusions"] / 2}
        tilted, _ = _optimum(pairs, leaning, start, precision, highest, _FINE, held)
    return _model(tilted)
