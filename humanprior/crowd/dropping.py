"""Leave out some annotators' answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.core.align import Aligned
from humanprior.errors import InputError, unknown


def without_annotators(found: Aligned, names: Sequence[str], source: str) -> tuple[Aligned, int]:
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
