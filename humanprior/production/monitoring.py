"""Say whether new scores differ from a calibrator's fitting rows, how, and the likely accuracy."""

from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.core.numerics import TINY
from humanprior.core.sample import Sample, make_sample
from humanprior.core.types import Array
from humanprior.production.batch import Batch, summary_of

_MEASURES = {
    "top_logit": "height of the top logit above its row's mean",
    "spread": "spread of a row's logits",
    "lead": "lead of the top class, relative to that spread,",
}


def _moved_classes(batch: Batch, classes: Array) -> str:
    moved = np.argsort(-np.abs(batch.mean - batch.mix), kind="stable")[:3]
    changes = (f"{classes[k]} from {batch.mix[k]:.1%} to {batch.mean[k]:.1%}" for k in moved)
    return f"The mix of predicted classes has changed, most of all {', '.join(changes)}."


def _differences(batch: Batch, classes: Array) -> list[str]:
    traits, failed = batch.traits, batch.failed_tests
    old = {name: float(np.median(values)) for name, values in batch.summary.quantiles.items()}
    new = {name: float(np.median(values)) for name, values in traits.measures.items()}
    found = [
        f"The {words} has another distribution. Its median went from {old[name]:.3g} to "
        f"{new[name]:.3g}."
        for name, words in _MEASURES.items()
        if name in failed
    ]
    if "top_classes" in failed:
        return [*found, _moved_classes(batch, classes)]
    if "class_scores" in failed:
        found.append("Some classes get higher or lower logits on average.")
    # Worse inputs shrink the lead and move the mix. Where neither happened, suspect the scores.
    if "spread" in failed and "lead" not in failed:
        found.append(
            f"The scores keep their shape at {new['spread'] / (old['spread'] + TINY):.2f} times "
            "the scale. Check that they come from the same model, and were not rescaled."
        )
    elif failed == {"class_scores"}:
        found.append("Check that the scores come from the same model.")
    return found


def monitor_sample(calibrator: Calibrator, sample: Sample) -> dict[str, Any]:
    summary = summary_of(calibrator)
    batch = Batch(summary, sample)
    truth = "the label" if summary.truth == "labels" else "the most voted class"
    return {
        "shifted": bool(batch.failed_tests),
        "differences": _differences(batch, calibrator.classes_),
        "rows": len(sample),
        "fitted_accuracy": summary.accuracy,
        "estimated_accuracy": batch.accuracy(batch.quality_weights),
        "estimated_accuracy_if_class_mix": batch.accuracy(batch.class_mix_weights),
        "assumption": (
            f"Accuracy is how often the model's own top class is {truth}. The estimate assumes "
            "the same model, scale and mix of classes as in the fit."
        ),
        "p_values": batch.p_values,
    }


def monitor(calibrator: Calibrator, logits: Any = None, *, probs: Any = None) -> dict[str, Any]:
    """Compare new scores with the rows that a calibrator was fitted on. It needs no labels.

    Parameters
    ----------
    calibrator : Calibrator
        A fitted calibrator.
    logits : array of shape (N, K)
        The model's logits, for N rows and K classes.
    probs : array of shape (N, K)
        The model's probabilities. Give these or `logits`, and not both.

    Returns
    -------
    dict
        `shifted` says whether the scores differ by more than chance, and `differences` says how.
        `estimated_accuracy` holds under `assumption`, and `estimated_accuracy_if_class_mix` holds
        if only the mix of classes has changed. It also has `fitted_accuracy`, `rows` and each
        test's entry in `p_values`.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0], [0.0, 3.0]] * 100, [0, 1] * 75 + [1, 0] * 25
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> humanprior.monitor(calibrator, logits)["shifted"]
    False
    >>> humanprior.monitor(calibrator, [[0.5, 0.0], [0.0, 0.5]] * 100)["shifted"]
    True
    """
    summary_of(calibrator)
    sample = make_sample(logits, probs=probs, fitted=calibrator.fitted_columns)
    calibrator.check_classes(sample)
    return monitor_sample(calibrator, sample)
