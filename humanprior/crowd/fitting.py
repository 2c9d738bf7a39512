"""Fit the crowd model to pairs of answers, with guards for what they cannot show."""

from collections.abc import Iterable, Mapping

import numpy as np

from humanprior.core.blocks import evenly_spaced, take_rows
from humanprior.core.numerics import sigmoid
from humanprior.core.optimiser import MAX_STEPS, WeightVector, minimise
from humanprior.core.types import Array, Rows
from humanprior.crowd.model import LEAST, CrowdModel, finite_logits, softening
from humanprior.crowd.pairs import Pairs, log_likelihood, pairs_of
from humanprior.crowd.panel import Panel
from humanprior.errors import warn

Free = dict[str, Array]
Limits = dict[str, float]

# Beyond this, the answers cannot tell a lean toward the model from the model being right.
MAX_TILT = 0.15
# With more, people who are always right could pass for people who always err together.
_MAX_ECHO = 0.1
_MAX_TABLE_CLASSES = 200
# The standard deviations of the priors on the free values.
_SPREAD = {"log_beta": 0.6, "bias": 0.5, "sharpness": 4.0, "confusions": 1.0, "care": 1.0}
_SPREAD |= {"tilt": 0.05, "echo": 0.1, "log_missed": 4.0}
_PRECISION = {name: spread**-2.0 for name, spread in _SPREAD.items()}
_USUAL_CARE_LOGIT = 2.5
# A wrong answer that is this common, beside the right one, is checked for being the model's error.
_LARGE_CONFUSION = 0.4
# A search ends when no slope is above this, in nats for each standard error. A small gain in one
# step would be no sign of the end, since the likelihood has long, flat valleys.
_ROUGH, _FINE = 1, 0.01
_CLEAR_NATS = 2
# Scores whose top two classes are closer or further apart than this are on some other scale.
_USUAL_GAPS = (0.5, 8)
# Where a lone answer and the model differ, nothing shows which of the two erred, and the fit
# would take people to be always right. So each lone answer strengthens the prior on `sharpness`.
_PULL_OF_LONE_ANSWER = 0.01
# That holds until this many items have a second answer or a known label, or people are seen to err
# at this rate even where the model is sure.
ENOUGH_CHECKED_ITEMS, _VISIBLE_ERROR_RATE = 100, 0.08


def _usual(n_classes: int, panel: Panel) -> Free:
    """The free values before any answer is seen. Without names, everyone is careful."""
    values = {
        "log_beta": np.zeros(1),
        "bias": np.zeros(n_classes),
        "log_missed": np.full((1, n_classes), np.log(LEAST / n_classes)),
        "sharpness": np.log([n_classes - 1]) + 1,
        "tilt": np.zeros(1),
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
    pairs: list[Pairs],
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
    layout = WeightVector({name: values.shape for name, values in usual.items()})
    flat, named = layout.flat, layout.named
    # L-BFGS needs fewer steps when each value is measured in units of about its standard error.
    weight = {name: 1 / values.size for name, values in usual.items()} | {"tilt": 100, "echo": 10}
    centres, precisions = flat(usual), flat(precision)
    units = (0.1 * sum(len(block.centred) for block in pairs) * flat(weight) + precisions) ** -0.5

    def loss(vector: Array) -> tuple[float, Array]:
        model, away = _model(named(vector)), vector - centres
        values, gradients = zip(*(log_likelihood(model, block) for block in pairs), strict=True)
        value, gradient = sum(values), {k: sum(x[k] for x in gradients) for k in gradients[0]}
        gradient["log_beta"] = gradient["beta"] * model.beta
        gradient["log_missed"] = gradient["missed"] * model.missed
        gradient["tilt"] += gradient["echo"]
        gradient["care"] *= model.care * (1 - model.care)
        return float(precisions @ away**2 / 2 - value), precisions * away - flat(gradient)

    # With every bound finite, the first step would be the whole gradient, and far too long.
    low: Mapping[str, Array | float] = dict.fromkeys(usual, -30.0) | {
        "log_missed": -np.inf,
        "tilt": 0,
        "echo": 0,
        "sharpness": 0.2,
    }
    high: Mapping[str, Array | float] = dict.fromkeys(usual, 20.0) | highest
    low, high = ({**limits, **{name: start[name] for name in held}} for limits in (low, high))
    bounds = flat(low), flat(high)
    found = minimise(loss, flat(start), units, gradient_tolerance=tolerance, bounds=bounds)
    if found.cut_short:
        warn(f"The fit to the answers stopped after {MAX_STEPS} steps, short of its optimum.")
    return named(found.point), found.loss


def _error_rate(model: CrowdModel, panel: Panel) -> float:
    """How often a person is wrong, in a model without any lean."""
    right = np.exp(model.sharpness) / model.to_classes(np.ones((1, len(panel.rates))))
    care = panel.mean_care(model.care)
    return float(1 - care * right[0] @ panel.rates - (1 - care) * panel.rates @ panel.rates)


def _without_lean(pairs: list[Pairs], usual: Free, log_beta: Array) -> tuple[Free, float]:
    # The table comes second. From a poor start, it could swap the classes' meanings.
    bare = {name: values for name, values in usual.items() if name != "confusions"}
    start = bare | {"log_beta": log_beta, "log_missed": usual["log_missed"] + 10}
    rough, _ = _optimum(pairs, bare, start, _PRECISION, {"tilt": 0, "echo": 0}, _ROUGH)
    return _optimum(pairs, usual, usual | rough, _PRECISION, {"tilt": 0, "echo": _MAX_ECHO}, _FINE)


def _has_large_confusion(model: CrowdModel) -> bool:
    if model.table is None:
        return False
    return bool(np.sort(model.table)[:, -2].max() > _LARGE_CONFUSION * np.exp(model.sharpness))


def fit_crowd(logits: Rows, panel: Panel, known: Array) -> CrowdModel:
    """`known` has each item's true class, or -1.

    There is one fit without a lean toward the model, and one with it. In a near tie, the first
    wins where enough items are checked, and otherwise the second, which is more cautious.
    """
    usual = _usual(logits.shape[1], panel)
    if not len(panel.item) and (known < 0).all():
        return _model(usual)
    pairs = pairs_of(logits, panel, known)
    head = finite_logits(take_rows(logits, evenly_spaced(len(known), 2000)))
    usual["log_beta"], timid = _log_beta_for(head, *_USUAL_GAPS), _log_beta_for(head, 2, 2)
    plain, plain_loss = _without_lean(pairs, usual, timid)
    lone_answers = sum(block.lone_answers for block in pairs)
    is_mostly_lone = 2 * lone_answers > sum(len(block.centred) for block in pairs)
    if _has_large_confusion(_model(plain)) and not is_mostly_lone:
        # It may be the model's and not people's. Then people agree on those items.
        by_class = usual | {"log_missed": usual["log_missed"].repeat(logits.shape[1], axis=0)}
        other, loss = _without_lean(pairs, by_class, timid)
        if loss < plain_loss:
            usual, plain, plain_loss = by_class, other, loss

    checked = panel.checked_items(known) / ENOUGH_CHECKED_ITEMS
    pull = _PULL_OF_LONE_ANSWER * lone_answers / (1 + checked)
    precision = _PRECISION | {"sharpness": _PRECISION["sharpness"] + pull}
    # A larger β would lean people toward the model as a larger tilt does, so it has a limit too.
    more, tilt = np.log(softening(MAX_TILT)), {"tilt": np.array([MAX_TILT])}
    highest = {"tilt": MAX_TILT, "echo": _MAX_ECHO, "log_beta": plain["log_beta"].item() + more}
    leaning = usual | tilt | {"log_beta": usual["log_beta"] + more}
    # Refitted, the table and the bias would turn the model's own confusions into people's. But lone
    # answers leave the first table empty.
    held = set() if is_mostly_lone else plain.keys() & {"bias", "confusions"}
    tilted, loss = _optimum(pairs, leaning, plain | tilt, precision, highest, _FINE, held)

    can_tell = checked >= 1 or _error_rate(_model(plain), panel) > _VISIBLE_ERROR_RATE
    if can_tell and plain_loss < loss + (_CLEAR_NATS if checked >= 1 else -_CLEAR_NATS):
        return _model(plain)
    if "confusions" in held:
        # The lean explains much of what the table held, which would otherwise count twice.
        start = tilted | {"confusions": tilted["confusions"] / 2}
        tilted, _ = _optimum(pairs, leaning, start, precision, highest, _FINE, held)
    return _model(tilted)
