"""Check single answers, and leave some out. Neither takes a model of the crowd."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.errors import InputError, unknown
from humanprior.data.sample import Sample
from humanprior.data.targets import Answers


def are_whole(answers: Answers) -> bool:
    """Whether they are numbers of votes, and not shares."""
    return not (answers.count % 1).any()


def without_annotators(found: Sample, names: Sequence[str], source: str) -> tuple[Sample, int]:
    """Also the number of answers that were left out."""
    if found.answers is None or found.answers.annotator is None:
        raise InputError(
            f"Annotators cannot be left out, since {source} does not say who gave each answer."
        )
    if strangers := set(names) - set(present := np.unique(found.answers.annotator).tolist()):
        raise unknown(f"annotator in {source}:", min(strangers), present)
    is_dropped = np.isin(found.answers.annotator, names)
    if is_dropped.all():
        raise InputError(f"Every annotator of {source} would be left out. Keep at least one.")
    kept = found.answers.only(~is_dropped)
    found = replace(found, answers=kept, votes=kept.counts(), dropped=(*found.dropped, *names))
    return found, int(is_dropped.sum())
