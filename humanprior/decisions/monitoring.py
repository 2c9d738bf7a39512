"""Say whether new scores differ from a calibrator's fitting rows, how, and the likely accuracy."""

from functools import cached_property
from typing import Any

import numpy as np

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.fit_summary import (
    LEVELS,
    N_BUCKETS,
    FitSummary,
    Traits,
    rows_to_read,
    traits_of,
)
from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.numerics import TINY, centre, softmax_centred
from humanprior.core.types import Array
from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Sample
from humanprior.decisions.base import Decision, calibrator_of

# The chance that any test raises a false alarm, over fitting rows and batches. It is well below
# 5%, since one unlucky set of fitting rows meets every batch.
FALSE_ALARMS = 0.01
# Scores that were stored as probabilities, or in float32, come back a little different.
_ROUNDING = 1e-4


def _quantile_test(quantiles: Array, values: Array, rows: float) -> float:
    """Kolmogorov and Smirnov's test at the stored quantiles. A tie counts as no difference."""
    from scipy.special import kolmogorov

    ordered, slack = np.sort(values), _ROUNDING * (1 + np.abs(quantiles))
    below = np.searchsorted(ordered, quantiles - slack) / len(values)
    up_to = np.searchsorted(ordered, quantiles + slack) / len(values)
    return float(kolmogorov(np.sqrt(rows) * max((below - LEVELS).max(), (LEVELS - up_to).max(), 0)))


def _top_class_test(summary: FitSummary, traits: Traits, rows: float) -> float:
    """Pearson's test that the classes are predicted as often as before."""
    from scipy.special import chdtrc

    old, count = summary.top_shares, len(traits.top_bucket)
    new = np.bincount(traits.top_bucket, minlength=len(old)) / count
    # One more row in every bucket keeps a rare class from raising an alarm alone.
    both = (summary.rows * old + count * new) / (summary.rows + count) + 1 / rows / len(old)
    return float(chdtrc(len(old) - 1, rows * ((new - old) ** 2 / both).sum()))


def _class_score_test(summary: FitSummary, traits: Traits, rows: float) -> float:
    """A t-test of each class's mean logit, in which two models differ, with Bonferroni's bound."""
    from scipy.special import stdtr

    scores = traits.bucket_scores
    variances = np.maximum(summary.score_variances, scores.var(axis=0))
    gaps = np.abs(scores.mean(axis=0) - summary.score_means) - _ROUNDING
    largest = (gaps / np.sqrt(variances / rows + TINY)).max()
    return min(1.0, float(2 * len(gaps) * stdtr(rows, -largest)))


def p_values(summary: FitSummary, traits: Traits) -> dict[str, float]:
    rows = 1 / (1 / summary.rows + 1 / len(traits.top_bucket))
    return {
        **{k: _quantile_test(summary.quantiles[k], x, rows) for k, x in traits.measures.items()},
        "top_classes": _top_class_test(summary, traits, rows),
        "class_scores": _class_score_test(summary, traits, rows),
    }


def failed(found: dict[str, float]) -> set[str]:
    return {name for name, p in found.items() if p < FALSE_ALARMS / len(found)}


NO_SUMMARY = "has no summary of its fitting rows. monitor and --adapt need one, so fit it again."
# Estimates rest on at most this many scores, so that memory is bounded.
_CELLS, _MOST_ROWS = 2**23, 50_000
_FEW_ROWS = 100
_PSEUDO_ROWS = 10
_ROWS_PER_CLASS = 50
_ROUNDS, _TOLERANCE = 200, 1e-4


def summary_of(calibrator: Calibrator, name: str = "This calibrator") -> FitSummary:
    if calibrator.summary_ is None:
        raise InputError(f"{name} {NO_SUMMARY}")
    return FitSummary(**calibrator.summary_)


class Batch:
    """The rows that are read, with the model's probabilities at its temperature on labels."""

    def __init__(self, summary: FitSummary, sample: Sample) -> None:
        if len(sample) < _FEW_ROWS:
            warn(
                "few-rows",
                f"{len(sample)} rows are too few to tell a change from chance. "
                f"Give at least {_FEW_ROWS} new rows at once.",
            )
        most = min(max(_CELLS // sample.n_classes, _FEW_ROWS), _MOST_ROWS)
        self.summary, self.sample = summary, sample.take(rows_to_read(len(sample), most))
        self.centred = centre(self.sample.logits[:].astype(float))
        self.probs = softmax_centred(summary.beta * self.centred)
        self.mix = summary.mix / summary.mix.sum(dtype=float)
        self.mean = self.probs.mean(axis=0)
        self.traits = traits_of(self.centred)
        self.p_values = p_values(summary, self.traits)
        self.failed_tests = failed(self.p_values)

    def _real_share(self, rows: float) -> float:
        """How much of the gap between the mean prediction and the old mix is beyond the chance
        variation of so many rows.

        This is James and Stein's shrinkage. It keeps a batch that has not changed from being
        adapted to its own noise, above all where there are few rows for each class.
        """
        gap = float(((self.mean - self.mix) ** 2 / self.mix).sum())
        noise = np.vecdot(self.probs, self.probs).mean() * (len(self.mix) - 1)
        chance = float(noise / rows)
        return 1 - chance / gap if gap > chance else 0.0

    def _reweighted_mean(self, weights: Array) -> Array:
        return weights * ((1 / (self.probs @ weights)) @ self.probs) / len(self.probs)

    @cached_property
    def class_mix_weights(self) -> Array:
        """The new mix over the old, by EM (Saerens et al. 2002), if only the mix has changed."""
        rows = len(self.probs)
        # EM magnifies a gap, so the noise of the old mix counts too.
        real = self._real_share(1 / (1 / rows + 1 / self.summary.mix_rows))
        trust = min(real, rows / (rows + _PSEUDO_ROWS))
        mix = self.mix
        for _ in range(_ROUNDS):
            old, mix = mix, trust * self._reweighted_mean(mix / self.mix) + (1 - trust) * self.mix
            if np.abs(mix - old).sum() < _TOLERANCE:
                break
        return mix / self.mix

    @cached_property
    def quality_weights(self) -> Array:
        """Class weights that give the mean prediction the old mix, if that has not changed."""
        wanted = self.mix
        # With no sign of a change, or few rows for each class, forcing the mix would mistake noise
        # for errors.
        if not self.failed_tests or len(self.probs) < _ROWS_PER_CLASS * len(self.mix):
            wanted = self.mean + self._real_share(len(self.probs)) * (self.mix - self.mean)
        weights, pull = np.ones(len(self.mix)), _PSEUDO_ROWS / len(self.probs) * self.mix
        for _ in range(_ROUNDS):
            # The pull keeps the weight finite for a class that the model has ruled out.
            step = (wanted + pull) / (self._reweighted_mean(weights) + pull * weights)
            weights = weights * step
            if wanted @ np.abs(step - 1) < _TOLERANCE:
                break
        return weights

    def confidence_ratio(self, weights: Array) -> float:
        """The mean probability of the model's top class under these weights, over the old one."""
        top = self.centred.argmax(axis=1)
        own = self.probs[np.arange(len(top)), top] * weights[top] / (self.probs @ weights)
        return float(own.mean()) / self.summary.confidence

    def accuracy(self, weights: Array) -> float:
        return min(1.0, self.summary.accuracy * self.confidence_ratio(weights))


_MEASURES = {
    "top_logit": "height of the top logit above its row's mean",
    "spread": "spread of a row's logits",
    "lead": "lead of the top class, relative to that spread,",
}


def _moved_classes(batch: Batch, classes: Array) -> str:
    shares = np.bincount(batch.centred.argmax(axis=1), minlength=len(classes)) / len(batch.centred)
    old = batch.summary.top_shares[np.arange(len(classes)) % N_BUCKETS]
    # With more classes than buckets, the summary bounds a class's old share only from above.
    is_exact = len(classes) <= N_BUCKETS
    moved = np.argsort(-(np.abs(shares - old) if is_exact else shares - old), kind="stable")[:3]
    before = "from" if is_exact else "from at most"
    changes = (f"{classes[k]} {before} {old[k]:.1%} to {shares[k]:.1%}" for k in moved)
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
    summary = summary_of(calibrator.for_logits_alone())
    batch = Batch(summary, sample)
    truth = "the label" if summary.truth == "labels" else "the most voted class"
    return {
        "shifted": bool(batch.failed_tests),
        "differences": _differences(batch, calibrator.columns_),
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


def warn_if_shifted(calibrator: Calibrator, sample: Sample) -> None:
    """Tell of a change that `monitor` would report, if there are enough rows to test for one."""
    if len(sample) < _FEW_ROWS or calibrator.for_logits_alone().summary_ is None:
        return
    if not (found := monitor_sample(calibrator, sample))["shifted"]:
        return
    sentences = [
        f"These {found['rows']:,} rows differ from the rows of the fit.",
        *found["differences"],
        f"The likely accuracy is {found['estimated_accuracy']:.1%}, against "
        f"{found['fitted_accuracy']:.1%} in the fit, or "
        f"{found['estimated_accuracy_if_class_mix']:.1%} if only the mix of classes has changed.",
        "The probabilities, and any limit on errors or coverage, may not hold for such rows. "
        "Label some, and check with `humanprior evaluate`.",
    ]
    warn("shifted", " ".join(sentences))


def monitor(
    calibrator: Calibrator | Decision,
    logits: Any = None,
    *,
    probs: Any = None,
    verdicts: Any = None,
) -> dict[str, Any]:
    """Compare new scores with the rows that a calibrator was fitted on. It needs no labels.

    Parameters
    ----------
    calibrator : Calibrator
        A fitted calibrator, or conformal sets or a review threshold over one.
    logits : array of shape (N, K)
        The model's logits, for N rows and K classes.
    probs : array of shape (N, K)
        The model's probabilities. Give these or `logits`, and not both.
    verdicts : array of shape (N,) or (N, J)
        The hard answers of J judges, in place of the model's scores.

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
    calibrator = calibrator_of(calibrator)
    sample = make_sample(logits, probs=probs, verdicts=verdicts, fitted=calibrator.fitted_columns)
    calibrator.check_classes(sample)
    return monitor_sample(calibrator, sample)
