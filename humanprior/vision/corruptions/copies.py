"""Which damaged copies a study makes for the calibrator that it ships.

Some kinds of damage are kept for scoring. The rows of the fit get only the other kinds, and the
scored rows only those, so that the figures are for damage that the fit has not seen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from humanprior.core.types import Array
from humanprior.vision.corruptions.sets import corrupt
from humanprior.vision.corruptions.settings import SCORED, FittedShift
from humanprior.vision.images import Decode, Images, Opened

# The severity of two kinds of damage at once, each at its strongest. Real damage can be harsher
# than any one kind of ours.
DOUBLE = 6
_STRONGEST = 5
# Of each of the four sets of copies, however large the study.
MOST_COPIES = 2000
# Most severe copies are sent to review, so a threshold needs many to see a few that are not.
_SEVERE_PER_ROW, _SCORED_PER_ROW = 4, 2


class Copy(NamedTuple):
    """`seed` comes from the original's id, so a copy stays the same as the data grows."""

    original: int
    kinds: tuple[str, ...]
    severity: int
    seed: int

    @property
    def of_scored_kind(self) -> bool:
        return self.kinds[0] in SCORED


def _copies(
    rows: Array, seeds: Array, per_row: int, kinds: Sequence[str], severities: range
) -> Iterator[Copy]:
    """Each row gets a first copy before any gets a second."""
    turns = [(turn, row) for turn in range(per_row) for row in rows[np.argsort(seeds[rows])]]
    for turn, row in turns[:MOST_COPIES]:
        rng = np.random.default_rng([seeds[row], turn, kinds[0] in SCORED])
        severity = int(rng.choice(severities))
        drawn = rng.choice(kinds, 2 if severity == DOUBLE else 1).tolist()
        yield Copy(int(row), tuple(drawn), severity, int(rng.integers(2**32)))


def plan_copies(
    id_hashes: Array, fit: Array, reserved: Array, scored: Array, settings: FittedShift
) -> tuple[Copy, ...]:
    """List the copies of the rows that fit, that set thresholds and that are scored, by row."""
    seeds, severe = id_hashes + np.uint64(settings.seed), range(_STRONGEST, DOUBLE + 1)
    fitted_kinds, scored_kinds = settings.kinds(scored=False), settings.kinds(scored=True)
    copies = [
        *_copies(fit, seeds, settings.fit_copies, fitted_kinds, range(1, DOUBLE + 1)),
        *_copies(reserved, seeds, _SEVERE_PER_ROW, fitted_kinds, severe),
        *_copies(reserved, seeds, _SEVERE_PER_ROW, scored_kinds, severe),
        *_copies(scored, seeds, _SCORED_PER_ROW, scored_kinds, range(1, _STRONGEST + 1)),
    ]
    return tuple(sorted(copies))


@dataclass(frozen=True)
class Damaged:
    """`originals` has the clean image of each copy, and `px` is the size that the network sees."""

    originals: Images
    copies: tuple[Copy, ...]
    px: int

    def __len__(self) -> int:
        return len(self.copies)

    def _decode(self, clean: Decode, copy: Copy) -> Image.Image:
        image = clean()
        for turn, kind in enumerate(copy.kinds):
            image = corrupt(image, kind, min(copy.severity, _STRONGEST), copy.seed, turn, self.px)
        return image

    def open(self, rows: slice) -> list[Opened]:
        return [
            Opened(
                partial(self._decode, clean, copy),
                clean.content,
                f"{clean.treatment}, damaged by {copy.kinds} {copy.severity} {copy.seed} {self.px}",
            )
            for clean, copy in zip(self.originals.open(rows), self.copies[rows], strict=True)
        ]
