"""Name the annotators who seem unreliable, and leave out those or others if asked."""

from dataclasses import replace

from humanprior.core.findings import warn
from humanprior.crowd.annotators import Annotators
from humanprior.crowd.crowd import Crowd, fitted_crowd
from humanprior.crowd.panel import Panel
from humanprior.data.answers import are_whole, without_annotators
from humanprior.data.sample import Sample

# Every flagged annotator is named, and this many with their reasons.
_EXPLAINED = 5


def crowd_of(found: Sample, source: str = "votes") -> Crowd:
    return fitted_crowd(found.logits, Panel.of(found.single_answers(), source), found.labels)


def flagged_in_words(annotators: Annotators) -> str:
    names, reasons = (x[annotators.unreliable] for x in (annotators.annotator, annotators.reason))
    told = [
        f"Annotator {name} {reason}."
        for name, reason in zip(names[:_EXPLAINED], reasons, strict=False)
    ]
    if len(names) > _EXPLAINED:
        told.append(f"The others are {', '.join(names[_EXPLAINED:])}.")
    verb = "seems" if len(names) == 1 else "seem"
    count = f"{len(names)} of {len(annotators.annotator):,} annotators {verb} unreliable."
    return " ".join([count, *told])


def without_flagged(found: Sample, annotators: Annotators | None) -> Sample:
    if annotators is None:
        warn(
            "unnamed-annotators",
            "No annotator is left out, since the votes do not say who gave each answer.",
        )
        return found
    if not annotators.unreliable.any():
        return found
    names = annotators.annotator[annotators.unreliable].tolist()
    found, dropped = without_annotators(found, names, "the votes")
    warn(
        "annotators-left-out",
        f"{flagged_in_words(annotators)} Their {dropped:,} answers are left out.",
    )
    return found


def screened(found: Sample, drop: bool) -> Sample:
    """Judge the annotators, and keep their table."""
    answers, annotators = found.answers, None
    if found.has_scores and answers and answers.annotator is not None and are_whole(answers):
        annotators = crowd_of(found).annotators(found.class_names)
    if annotators:
        kept = ~(annotators.unreliable & drop)
        found = replace(found, annotators={k: v[kept] for k, v in vars(annotators).items()})
    if drop:
        return without_flagged(found, annotators)
    if annotators and annotators.unreliable.any():
        warn(
            "unreliable-annotators",
            f"{flagged_in_words(annotators)} To leave them out, use --drop-unreliable, "
            "drop_unreliable=True in Python, or study.data.reading.drop_annotator in a study.",
        )
    return found
