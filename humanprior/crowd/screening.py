"""Name the annotators who seem unreliable, and leave out those whose answers say nothing."""

from dataclasses import replace
from typing import Literal

from humanprior.core.errors import InputError
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.crowd.annotators import Annotators
from humanprior.crowd.crowd import Crowd, fitted_crowd
from humanprior.crowd.panel import Panel
from humanprior.data.answers import are_whole, without_annotators
from humanprior.data.sample import Sample

# Whom to leave out: all the flagged, nobody, or only those who click at random.
Dropping = bool | Literal["random"]
# Every flagged annotator is named, and this many with their reasons.
_EXPLAINED = 5


def crowd_of(found: Sample, source: str = "votes") -> Crowd:
    panel = Panel.of(found.single_answers(), source)
    return fitted_crowd(found.logits, panel, found.labels, bool(found.judges))


def _in_words(annotators: Annotators, which: Array) -> str:
    names, reasons = (x[which] for x in (annotators.annotator, annotators.reason))
    told = [
        f"Annotator {name} {reason}."
        for name, reason in zip(names[:_EXPLAINED], reasons, strict=False)
    ]
    if len(names) > _EXPLAINED:
        told.append(f"The others are {', '.join(names[_EXPLAINED:])}.")
    verb = "seems" if len(names) == 1 else "seem"
    count = f"{len(names)} of {len(annotators.annotator):,} annotators {verb} unreliable."
    return " ".join([count, *told])


def without_flagged(found: Sample, annotators: Annotators | None, drop: Dropping) -> Sample:
    """Tell of the flagged, leave out those whom `drop` means, and keep the others' table."""
    if drop not in (True, False, "random"):
        raise InputError(f"drop_unreliable is {drop!r}. Give True, False or 'random'.")
    if annotators is None:
        if drop is True:
            warn(
                "unnamed-annotators",
                "No annotator is left out, since the votes do not say who gave each answer.",
            )
        return found
    is_dropped = annotators.random if drop == "random" else annotators.unreliable & bool(drop)
    if is_dropped.any():
        names = annotators.annotator[is_dropped].tolist()
        found, dropped = without_annotators(found, names, "the votes")
        how = " To keep them, use --keep-unreliable, or set drop_unreliable to false."
        warn(
            "annotators-left-out",
            f"{_in_words(annotators, is_dropped)} Their {dropped:,} answers are left out."
            + (how if drop == "random" else ""),
        )
    if (is_kept := annotators.unreliable & ~is_dropped).any():
        warn(
            "unreliable-annotators",
            f"{_in_words(annotators, is_kept)} Their answers are kept. To leave them out, use "
            "--drop-unreliable, or set drop_unreliable to true.",
        )
    return replace(found, annotators={k: v[~is_dropped] for k, v in vars(annotators).items()})


def screened(found: Sample, drop: Dropping) -> Sample:
    """Judge the annotators, where they are named, before a fit."""
    answers, annotators = found.answers, None
    if found.has_scores and answers and answers.annotator is not None and are_whole(answers):
        annotators = crowd_of(found).annotators(found.class_names)
    return without_flagged(found, annotators, drop)
