"""Score a model, with or without a calibrator."""

import statistics
from collections.abc import Sequence
from typing import Any

from humanprior.arrays.questions import for_each_question
from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.estimator import warn_of_unused_opinions
from humanprior.calibrators.prediction import exact_log_softmax
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import InputError
from humanprior.core.findings import quietly
from humanprior.core.types import Array
from humanprior.crowd.intake import make_sample
from humanprior.data.questions import Questions, as_json
from humanprior.data.sample import Sample
from humanprior.metrics.intervals import bootstrap, summary
from humanprior.metrics.judges import agreement_figures
from humanprior.metrics.scores import Scores, score

ENDS = ("_low", "_high")


def log_probs(sample: Sample, calibrator: Calibrator | None) -> Array:
    """Of all rows, for samples whose result fits in memory."""
    work = calibrator.block_log_probs if calibrator else _as_it_is
    return join(map_blocks(lambda z, rows: work(z, sample, rows), sample.logits, scale=2))


def _as_it_is(logits: Array, sample: Sample, rows: slice) -> Array:
    return exact_log_softmax(logits)


def score_sample(sample: Sample, calibrator: Calibrator | None = None) -> Scores:
    if calibrator is not None:
        calibrator.check_fits(sample)
    return score(sample, calibrator.block_log_probs if calibrator else _as_it_is)


def checked_input(calibrator: Calibrator | None, logits: Any, labels: Any, **values: Any) -> Sample:
    if calibrator is not None:
        return calibrator.checked_sample(logits, labels, **values)
    sample = make_sample(logits, labels, **values, keep_zeros=True)
    warn_of_unused_opinions(sample)
    return sample


def figures_of(
    sample: Sample, calibrator: Calibrator | None, raw: Sample | None, intervals: bool, seed: int
) -> dict[str, float]:
    """`raw` holds the same rows with their zeros kept, for scoring the model as it is."""
    if raw is not None and calibrator is None:
        raise InputError(
            "raw (--raw) puts the raw model beside a calibrator, and there is none. "
            "Give one (--calibrator), or leave raw out."
        )
    if calibrator is not None:
        calibrator.refuse_seen_rows(sample, "the figures would flatter it. Evaluate on other rows.")
    scores, before = score_sample(sample, calibrator), None if raw is None else score_sample(raw)
    ends = bootstrap(scores, before, sample.groups, seed) if intervals else {}
    figures = summary(scores, before) | ends
    if not sample.judges:
        return figures
    # A bare verdict has no confidence to score.
    bare = ("raw_", "change_") if calibrator else ("",)
    unfit = tuple(
        start + name for start in bare for name in ("nll", "kl", "ece", "aurc", "floored")
    )
    return {k: v for k, v in figures.items() if not k.startswith(unfit)} | agreement_figures(sample)


def with_mean(each: Questions[dict[str, float]]) -> dict[str, Any]:
    """Return the mean of each figure that all questions have, and theirs under `questions`."""
    if not each.are_several:
        return each.first
    tables = each.parts.values()
    shared = [x for x in each.first if all(x in own for own in tables)]
    # The mean of intervals' ends would be no interval of the mean.
    means = {x: statistics.mean(own[x] for own in tables) for x in shared if not x.endswith(ENDS)}
    return means | as_json(each)


@for_each_question(with_mean)
def evaluate(
    logits: Any = None,
    labels: Any = None,
    *,
    probs: Any = None,
    verdicts: Any = None,
    votes: Any = None,
    features: Any = None,
    classes: Sequence[Any] | None = None,
    ordered: bool = False,
    multi_label: bool = False,
    calibrator: Calibrator | None = None,
    opinions: Sequence[Any] | None = None,
    sample_weight: Any = None,
    class_mix: Any = None,
    raw: bool = False,
    intervals: bool = False,
    seed: int = 0,
) -> dict[str, Any]:
    """Score a model's outputs against labels, votes or both.

    Parameters
    ----------
    logits : array of shape (N, K)
        The model's logits, for N rows and K classes.
    labels : array of shape (N,)
        Each row's true class, as an index or a name.
    probs : array of shape (N, K)
        The model's probabilities. Give these or `logits`, and not both.
    verdicts : array of shape (N,) or (N, J)
        The hard answers of J judges, in place of the model's scores.
    votes : array of shape (N, K), or a long table
        Vote counts or shares, or a table with the columns `item` and `label`.
    features : array of shape (N, D), optional
        Embeddings, for the methods that use them.
    classes : sequence of K names, optional
        The class names in column order. By default, a data frame's column names.
    ordered : bool
        Whether the classes are grades, in the order given. It adds `rps` and `grade_error`.
    multi_label : bool
        Whether each column is a yes-or-no question. `PerQuestion` says how to give those, and how
        to give several questions.
    calibrator : Calibrator or PerQuestion, optional
        A fitted calibrator, whose output is scored in place of the model's.
    opinions : list of arrays of shape (N, K), optional
        Other models' scores for `Pooled`: logits or probabilities, as the main scores are.
    sample_weight : array of shape (N,), optional
        How much each row counts. A row with a weight of 0 is left out.
    class_mix : "uniform", dict or array of shape (K,), optional
        How common each class is in use. The rows are weighted to have this mix.
    raw : bool
        Whether to add the raw model's figures, as `raw_nll`, and the calibrator's less those, as
        `change_nll`.
    intervals : bool
        Whether to add 95% bootstrap intervals over the rows, as `nll_low` and `nll_high`.
    seed : int
        The seed of the bootstrap.

    Returns
    -------
    dict
        Metrics by name, as fractions and nats. Those against votes end in `_human`. Verdicts add
        `agreement_judge`, `agreement_people`, `alpha_judge` and `alpha_people`, with intervals.
        With several questions these are means, and `questions` has each one's own.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
    >>> humanprior.evaluate(logits, labels)["accuracy"]
    0.75
    """
    values: dict[str, Any] = {
        "probs": probs,
        "verdicts": verdicts,
        "ordered": ordered,
        "votes": votes,
        "features": features,
        "classes": classes,
        "opinions": opinions,
        "sample_weight": sample_weight,
        "class_mix": class_mix,
    }
    sample = checked_input(calibrator, logits, labels, **values)
    as_it_is = sample if raw else None
    if raw and calibrator is not None and logits is None:
        with quietly():
            as_it_is = calibrator.checked_sample(logits, labels, **values, keep_zeros=True)
    return figures_of(sample, calibrator, as_it_is, intervals, seed)
