"""Remember which rows a calibrator was fitted on, as a sketch of hashes."""

import numpy as np

from humanprior.core.blocks import evenly_spaced, join, map_blocks, spans
from humanprior.core.row_hashes import hash_top_three
from humanprior.core.sketch import SKETCH_SIZE, Sketch, shares_rows, sketch_of
from humanprior.core.types import Array, Rows

_MAX_CELLS = 2**21
_RUNS_FROM_DISK = 4


def sketch_scores(logits: Rows) -> Sketch:
    """Of a bounded number of rows, so that it costs a large fit next to nothing."""
    length, width = logits.shape
    count = min(length, SKETCH_SIZE, max(64, _MAX_CELLS // width))
    if isinstance(logits, np.ndarray):
        chosen = evenly_spaced(length, count)
        blocks = (logits[chosen[part]] for part in spans(count, max(1, 2**17 // width)))
    else:
        run = max(1, count // _RUNS_FROM_DISK)
        blocks = (logits[i : i + run] for i in evenly_spaced(length, count // run).tolist())
    return sketch_of(join(map(hash_top_three, blocks)))


def has_seen(sketch: Sketch | None, logits: Rows) -> bool:
    def hashes(block: Array, _: slice) -> Array:
        return hash_top_three(block)

    return sketch is not None and shares_rows(sketch, join(map_blocks(hashes, logits)))
