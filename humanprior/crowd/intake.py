"""The one way in for rows that are fitted on or scored: from Python, the command or a study."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from humanprior.arrays.values import align_values, check_one_model
from humanprior.core.errors import InputError
from humanprior.core.findings import noting
from humanprior.crowd.screening import Dropping, screened
from humanprior.data.diagnosis import diagnosed
from humanprior.data.parts import FittedColumns, opinion_role
from humanprior.data.sample import Sample
from humanprior.data.weights import with_class_mix


def intake(
    read: Callable[[], Sample], sources: Mapping[str, str], drop_unreliable: Dropping | None = None
) -> Sample:
    """Read a sample, judge its annotators and its models, and keep every finding with it.

    `sources` names the inputs, by role. Annotators are judged only for a fit, which says whom
    to leave out with `drop_unreliable`.
    """
    with noting() as findings:
        sample = read()
        if drop_unreliable is not None:
            sample = screened(sample, drop_unreliable)
        sample = diagnosed(sample, sources)
    return sample.with_findings(findings)


def make_sample(
    logits: Any = None,
    labels: Any = None,
    *,
    probs: Any = None,
    verdicts: Any = None,
    classes: Sequence[Any] | None = None,
    opinions: Sequence[Any] | None = None,
    class_mix: Any = None,
    ordered: bool = False,
    keep_zeros: bool = False,
    fitted: FittedColumns | None = None,
    drop_unreliable: Dropping | None = None,
    **others: Any,
) -> Sample:
    """Take in Python values. The `others` are votes, features, groups and sample_weight.

    With `keep_zeros`, a probability of 0 becomes a logit of -inf, for scoring a model as it is.
    """
    check_one_model(logits, probs, verdicts)
    if opinions is not None and not isinstance(opinions, list | tuple):
        raise InputError("opinions must be a list, with one model's scores in each entry.")
    values = {"logits": logits, "probs": probs, "verdicts": verdicts, "labels": labels, **others}
    values |= {opinion_role(number): scores for number, scores in enumerate(opinions or (), 1)}

    def read() -> Sample:
        aligned = align_values(values, classes, fitted, keep_zeros=keep_zeros, ordered=ordered)
        return with_class_mix(aligned, class_mix, "class_mix")

    return intake(read, {}, drop_unreliable)
