"""Score a model, with or without a calibrator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator, exact_log_softmax
from humanprior.core.sample import Sample, make_sample
from humanprior.core.types import Array
from humanprior.metrics.scores import Scores, score


def log_probs(sample: Sample, calibrator: Calibrator | None) -> Array:
    """All rows at once, for samples that fit in memory."""
    logits = np.asarray(sample.logits[:])
    if calibrator is None:
        return exact_log_softmax(logits)
    return calibrator.block_log_probs(logits, sample, slice(None))


def score_sample(sample: Sample, calibrator: Calibrator | None = None) -> Scores:
    if calibrator is None:
        return score(sample, lambda logits, *_: exact_log_softmax(logits))
    calibrator.check_fits(sample)
    return score(sample, calibrator.block_log_probs)


def evaluate(
    logits: Any = None,
    labels: Any = None,
    *,
    probs: Any = None,
    votes: Any = None,
    features: Any = None,
    classes: Sequence[Any] | None = None,
    calibrator: Calibrator | None = None,
) -> dict[str, float]:
    """Metrics against labels and against votes, as fractions and nats.

    The arguments are those of `Calibrator.fit`. With a `calibrator`, its output is scored.
    Figures against votes end in `_human`.
    """
    values: dict[str, Any] = {
        "probs": probs,
        "votes": votes,
        "features": features,
        "classes": classes,
    }
    if calibrator is None:
        return score_sample(make_sample(logits, labels, **values, keep_zeros=True)).summary()
    return score_sample(calibrator.checked_sample(logits, labels, **values), calibrator).summary()
