"""Adapt a calibrator's output to a batch of new scores, without labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import unknown
from humanprior.core.findings import stop
from humanprior.core.numerics import MASKED_BELOW, centre, softmax, softmax_centred
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decision, calibrator_of
from humanprior.decisions.monitoring import Batch, summary_of

# Float64 log-probabilities, up to a constant in each row, as `Calibrator.block_log_probs` takes.
_LogProbs = Callable[[Array, Sample, slice], Array]
_LEAST_POWER = 1e-3


def _to_class_mix(calibrator: Calibrator, batch: Batch) -> _LogProbs:
    bias = np.log(batch.class_mix_weights)
    if calibrator.target_ == "labels":
        return lambda z, sample, rows: calibrator.block_log_probs(z, sample, rows) + bias
    # People still name a class that has become rare. So the mix moves the model's belief, and the
    # calibrator then adds their confusions.
    shift = bias / batch.summary.beta
    return lambda z, sample, rows: calibrator.block_log_probs(z + shift, sample, rows)


def _to_quality(calibrator: Calibrator, batch: Batch) -> _LogProbs:
    from scipy.optimize import brentq

    ratio = batch.confidence_ratio(batch.quality_weights)
    wanted = ratio * batch.summary.calibrated_confidence
    centred = centre(calibrator.block_log_probs(batch.sample.logits[:], batch.sample, slice(None)))
    centred[centred < MASKED_BELOW] = -np.inf

    def excess(power: float) -> float:
        return float(softmax_centred(power * centred).max(axis=1).mean()) - wanted

    if ratio >= 1 or excess(1) <= 0:
        power = 1.0
    elif excess(_LEAST_POWER) >= 0:
        power = _LEAST_POWER
    else:
        power = brentq(excess, _LEAST_POWER, 1, xtol=1e-5)
    return lambda z, sample, rows: power * calibrator.block_log_probs(z, sample, rows)


CHANGES = {"class-mix": _to_class_mix, "quality": _to_quality}


def calibrator_to_adapt(fitted: Any, name: str = "This object") -> Calibrator:
    """Return the calibrator alone, since a decision does not hold for adapted probabilities."""
    calibrator = calibrator_of(fitted, name)
    if isinstance(fitted, Decision):
        stop(
            "adapted-decision",
            f"{name} holds a review threshold or conformal sets, whose promise does not carry over "
            "to adapted probabilities. Adapt its calibrator alone, which gives only probabilities.",
        )
    summary_of(calibrator, name)
    return calibrator


def adapted_blocks(
    calibrator: Calibrator, sample: Sample, change: str
) -> Callable[[Array, slice], Array]:
    """A function from one block of logits and its rows to its adapted float64 probabilities."""
    if change not in CHANGES:
        raise unknown("change", change, CHANGES)
    log_probs = CHANGES[change](calibrator, Batch(summary_of(calibrator), sample))
    return lambda logits, rows: softmax(log_probs(logits, sample, rows))


def adapt(
    calibrator: Calibrator | Decision,
    logits: Any = None,
    *,
    change: str,
    probs: Any = None,
    verdicts: Any = None,
    features: Any = None,
    opinions: Sequence[Any] | None = None,
) -> Array:
    """Return calibrated probabilities for a batch that differs from the fitting rows.

    The two changes look alike in the scores and need opposite remedies, so you say which one you
    expect. Each row's result depends on the whole batch.

    Parameters
    ----------
    calibrator : Calibrator
        A fitted calibrator, which is left as it is.
    logits : array of shape (N, K)
        The model's logits, for N rows and K classes.
    change : {"class-mix", "quality"}
        "class-mix" if some classes have become more common. "quality" if the inputs have become
        worse, and the mix has not changed.
    probs : array of shape (N, K)
        The model's probabilities. Give these or `logits`, and not both.
    verdicts : array of shape (N,) or (N, J)
        The hard answers of J judges, in place of the model's scores.
    features : array of shape (N, D), optional
        Embeddings, for the methods that use them.
    opinions : list of arrays of shape (N, K), optional
        Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

    Returns
    -------
    array of shape (N, K)
        Float32 for float32 or float16 input, and otherwise float64.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0], [0.0, 3.0]] * 100, [0, 1] * 75 + [1, 0] * 25
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> mostly_first = [[3.0, 0.0]] * 140 + [[0.0, 3.0]] * 60
    >>> adapted = humanprior.adapt(calibrator, mostly_first, change="class-mix")
    >>> bool(adapted[0, 0] > calibrator.predict_proba(mostly_first)[0, 0])
    True
    """
    calibrator = calibrator_to_adapt(calibrator)
    sample = calibrator.sample_to_predict(
        logits, probs=probs, verdicts=verdicts, features=features, opinions=opinions
    )
    adapted = adapted_blocks(calibrator, sample, change)
    blocks = map_blocks(lambda z, rows: adapted(z, rows).astype(z.dtype), sample.logits)
    return calibrator.by_classes(join(blocks))
