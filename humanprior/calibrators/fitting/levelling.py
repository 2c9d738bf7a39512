"""Keep the accuracy limit without giving up a fit: the model's top class stays on top."""

import numpy as np

from humanprior.calibrators.prediction import Prediction, Probabilities
from humanprior.core.numerics import one_hot, row_sum
from humanprior.core.types import Array

# Newton's steps toward the common level. They come from below, so the top class always wins.
_STEPS = 4
# The top class leads by this share, which is enough for float32 to see.
_LEAD = 1e-4


def levelled(prediction: Prediction, centred: Array) -> Probabilities:
    """The classes that overtake the model's top class share their probability evenly with it.

    Of all rows that keep that class on top, this is the nearest in KL divergence.
    """
    probs = prediction.probs()
    is_top = one_hot(centred.argmax(axis=1, keepdims=True), centred.shape[1])
    others = np.where(is_top, 0.0, probs)
    level = top = row_sum(np.where(is_top, probs, 0.0))
    for _ in range(_STEPS):
        above = (others > level).astype(probs.dtype)
        level = (top + row_sum(above * others)) / (1 + row_sum(above))
    capped = np.minimum(others, (1 - _LEAD) * level)
    return Probabilities(np.where(is_top, top + row_sum(others - capped), capped))
