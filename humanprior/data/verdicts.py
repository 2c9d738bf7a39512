"""Turn judges' hard verdicts into the scores that every method works on.

Several judges are one model, whose scores are their shares, and each is also a second opinion.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.numerics import row_sum
from humanprior.core.types import Array
from humanprior.data.answers import without_annotators
from humanprior.data.class_numbers import GAPS, Numbering, class_number, indices_of, is_gap
from humanprior.data.class_order import classes_of_answers
from humanprior.data.coded import Coded
from humanprior.data.names import Classes, fold, is_numbered
from humanprior.data.parts import Judges, Part
from humanprior.data.sample import Sample

# Until a fit learns better, this share of a verdict is spread over all classes. Saved calibrators
# rest on it, so it must never change.
DOUBT = 0.1
NO_VERDICT = -1.0


def verdict_logits(positions: Array, n_classes: int, doubt: float = DOUBT) -> list[Array]:
    """Return the logits of all judges together, and then of each, if there are several.

    `positions` is N×J, with each verdict's class or `NO_VERDICT`. A fraction lies between two
    classes. This is traced for torch and ONNX.
    """
    gaps = [positions[:, j : j + 1] - np.arange(n_classes) for j in range(positions.shape[1])]
    each = [np.maximum(1 - np.maximum(gap, -gap), 0.0) for gap in gaps]

    def logits_of(counts: Array) -> Array:
        given = row_sum(counts)
        shares = np.where(given > 0, counts / np.maximum(given, 1.0), 1 / n_classes)
        with np.errstate(divide="ignore"):
            return np.log((1 - doubt) * shares + doubt / n_classes)

    return list(map(logits_of, [sum(each[1:], each[0]), *each] if each[1:] else each))


def classes_beside_verdicts(parts: Mapping[str, Part], ordered: bool) -> Classes:
    """Name the classes as people do. A judge may add a grade that no person happened to give."""
    people = {role: parts[role] for role in ("votes", "labels") if role in parts}
    said = Coded.of(parts["verdicts"].values.ravel())
    cells = [part.values for part in people.values() if isinstance(part.values, Coded)]
    answers = {fold(text) for each in cells for text in each.texts} - GAPS
    # Where people gave one answer only, as on a few easy items, the judge names the others.
    is_named = len(cells) < len(people) or len(answers) > 1
    everyone = Coded.of(np.concatenate([x.texts for x in (*cells, said)]))
    source = Part(parts["verdicts"].source, everyone)
    classes = classes_of_answers(people if is_named else {"labels": source}, ordered)
    if "-1" in said.texts and classes.index("-1") < 0:
        raise InputError(
            f"-1 in {source.source} could be a class or a gap. List the classes (--classes)."
        )
    names, given = classes.names or (), [text for text in said.texts if not is_gap(text, classes)]
    more = {class_number(text): text for text in given if classes.index(text) < 0}
    known = {class_number(name): name for name in names}
    is_same_scale = len(names) > 2 and np.mean(said.spread(classes.find(said.texts)) >= 0) > 0.5
    if not (more and len(cells) == len(people) and is_same_scale) or None in (*more, *known):
        return classes
    own, theirs = (np.sort(np.array([*x], float)) for x in ({*map(class_number, given)}, known))
    if len(own) == len(theirs) and not np.ptp(own - theirs):
        raise InputError(
            f"{source.source} has grades from {own[0]:g} to {own[-1]:g}, and people's run from "
            f"{theirs[0]:g} to {theirs[-1]:g}, as if they counted from another start. Number both "
            "alike. If they are on one scale, list its classes (--classes)."
        )
    return Classes.named([name for _, name in sorted((more | known).items())])


@dataclass(frozen=True)
class Verdicts:
    """Each judge's class for each item, as `verdict_logits` takes it."""

    positions: Array
    judges: Judges

    @classmethod
    def of(
        cls,
        part: Part,
        classes: Classes,
        numbering: Numbering,
        fitted: Judges | None,
        ordered: bool,
    ) -> "Verdicts":
        """`part` has the verdicts as text, with a column for each judge."""
        names = fitted.names if fitted else part.classes.names or ()
        texts = part.values[:, _columns_of(part, names)]
        cells = Coded.of(texts.ravel())
        is_given = ~cells.spread([is_gap(text, classes) for text in cells.texts])
        if not is_given.any():
            raise InputError(f"{part.source} holds no verdict at all. Check it.")
        cells, positions = cells.take(is_given), np.full(texts.size, NO_VERDICT)
        grades = np.array([class_number(text) for text in cells.texts], float)
        are_finer = classes.count == 2 and len(grades) > 2 and not np.isnan(grades).any()
        if are_finer and not (ordered or fitted):
            raise InputError(
                f"{part.source} has grades ({listing(cells.texts)}), but there are two classes "
                f"({listing(classes.names or ())}). If a higher grade speaks for the second, add "
                "--ordered. Otherwise list the classes (--classes)."
            )
        scale = (grades.min(), grades.max()) if are_finer else None
        if scale := fitted.scale if fitted else scale:
            positions[is_given] = cells.spread(_on_scale(grades, cells, scale, part.source))
        else:
            fix = (
                " If it is a class, list them all (--classes). If it is no verdict, use --abstain."
            )
            positions[is_given] = indices_of(cells, part.source, classes, numbering, fix)
        return cls(positions.reshape(texts.shape), Judges(tuple(names), scale))

    def scoring(self, found: Sample, keep_zeros: bool) -> Sample:
        """Return the sample with these verdicts as its scores. `keep_zeros` leaves no doubt."""
        logits, *each = verdict_logits(self.positions, found.n_classes, 0 if keep_zeros else DOUBT)
        names = self.judges.names if each else ()
        found = replace(found, logits=logits, opinions=tuple(each), opinion_names=names)
        found = replace(found, judges=self.judges, has_verdict=self.positions > NO_VERDICT)
        return _without_judges(found, self.judges.names)


def _without_judges(found: Sample, judges: tuple[str, ...]) -> Sample:
    """A sheet for reviewers often shows the judge's verdict beside theirs."""
    if found.answers is None or found.answers.annotator is None or is_numbered(judges):
        return found
    annotators = set(np.unique(found.answers.annotator).tolist())
    if not (both := sorted(annotators & set(judges))) or len(both) == len(annotators):
        return found
    warn("judge-among-votes", f"The votes of {listing(both)} are a judge's, and are left out.")
    return without_annotators(found, both, "the votes")[0]


def _columns_of(part: Part, wanted: tuple[str, ...]) -> list[int]:
    """Judges go by name, or by order where either side has no names."""
    own = part.classes.names or ()
    if set(wanted) <= set(own):
        return [own.index(name) for name in wanted]
    if len(own) == len(wanted) and (is_numbered(own) or is_numbered(wanted)):
        return list(range(len(own)))
    raise InputError(
        f"The calibrator was fitted on the verdicts of {listing(wanted, 12)}, but {part.source} "
        f"has those of {listing(own, 12)}. Give the same judges, under the same headings."
    )


def _on_scale(grades: Array, cells: Coded, scale: tuple[float, float], source: str) -> Array:
    """Place grades between the two classes. The fit's rows may have lacked an outer grade."""
    places = (grades - scale[0]) / (scale[1] - scale[0])
    if (is_odd := ~(np.abs(places - 0.5) <= 1)).any():
        raise InputError(
            f"{source} has the verdict {cells.texts[is_odd.argmax()]!r}, but the calibrator was "
            f"fitted on grades from {scale[0]:g} to {scale[1]:g}. Give such grades."
        )
    return np.clip(places, 0, 1)
