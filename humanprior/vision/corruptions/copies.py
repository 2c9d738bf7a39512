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

# Promises are held at these, and the last is beyond the published scale.
SEVERE = (5, 6)
_ANY = (1, 2, 3, 4, *SEVERE)
# Of each of the four sets of copies, however large the study.
MOST_COPIES = 2000
# Most severe copies are sent to review, so a threshold needs many to see a few that are not.
_SEVERE_PER_ROW, _SCORED_PER_ROW = 4, 2


class Copy(NamedTuple):
    """`seed` comes from the original's id, so a copy stays the same as the data grows."""

    original: int
    kind: str
    severity: int
    seed: int

    @property
    def of_scored_kind(self) -> bool:
        return self.kind in SCORED


def _copies(
    rows: Array, seeds: Array, per_row: int, kinds: Sequence[str], severities: Sequence[int]
) -> Iterator[Copy]:
    """Each row gets a first copy before any gets a second."""
    turns = [(turn, row) for turn in range(per_row) for row in rows[np.argsort(seeds[rows])]]
    for turn, row in turns[:MOST_COPIES]:
        rng = np.random.default_rng([seeds[row], turn, kinds[0] in SCORED])
        kind, severity = str(rng.choice(kinds)), int(rng.choice(severities))
        yield Copy(int(row), kind, severity, int(rng.integers(2**32)))


def plan_copies(
    id_hashes: Array, fit: Array, reserved: Array, scored: Array, settings: FittedShift
) -> tuple[Copy, ...]:
    """List the copies of the rows that fit, that set thresholds and that are scored, by row."""
    seeds = id_hashes + np.uint64(settings.seed)
    fitted_kinds, scored_kinds = settings.kinds(scored=False), settings.kinds(scored=True)
    copies = [
        *_copies(fit, seeds, settings.fit_copies, fitted_kinds, _ANY),
        *_copies(reserved, seeds, _SEVERE_PER_ROW, fitted_kinds, SEVERE),
        *_copies(reserved, seeds, _SEVERE_PER_ROW, scored_kinds, SEVERE),
        *_copies(scored, seeds, _SCORED_PER_ROW, scored_kinds, _ANY),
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
        return corrupt(clean(), copy.kind, copy.severity, copy.seed, 0, self.px)

    def open(self, rows: slice) -> list[Opened]:
        return [
            Opened(
                partial(self._decode, clean, copy),
                clean.content,
                f"{clean.treatment}, damaged by {copy.kind} {copy.severity} {copy.seed} {self.px}",
            )
            for clean, copy in zip(self.originals.open(rows), self.copies[rows], strict=True)
        ]
