"""Divide the blame between people and a model, where no second answer shows who errs."""

from typing import NamedTuple

import numpy as np

from humanprior.core.numerics import safe_log, softmax
from humanprior.core.types import Array

# Where nothing shows more, people click at random this often.
_USUAL_SLIPS = 0.06
_BETAS, _SLIPS = np.geomspace(1 / 32, 16, 28), np.linspace(0, 0.8, 41)
# Modest scores that fit best when this much sharper have a top class, but no confidence to go by.
_MAX_BETA, _MODEST = 3, 0.9
# Slips count as shown if they make the answers this many nats likelier.
_CLEAR_NATS = 2


class Blame(NamedTuple):
    # The share of answers that are as good as random.
    slips: float = _USUAL_SLIPS
    # The share of the disagreement with the model that is gone where the model is sure.
    on_doubts: float = 0
    # The share of answers that differ from the model where it is sure, beyond the slips.
    unexplained: float = 0.5
    # How far the slips stand in for the annotators' tables, which learn only from shown ones.
    assumed: float = 1


def _shown_slips(z: Array, counts: Array) -> float:
    """Find the share of answers that defy the model however sure it is, or 0 if none need to."""
    item, label = np.nonzero(counts)
    fits = []
    for beta in _BETAS:
        probs = softmax(beta * z)
        given, by_chance = probs[item, label], probs.mean(axis=0)[label]
        fits.append(safe_log(given + _SLIPS[:, None] * (by_chance - given)) @ counts[item, label])
    fit = np.array(fits)
    beta, slips = np.unravel_index(fit.argmax(), fit.shape)
    is_clear = fit.max() - fit[:, 0].max() > _CLEAR_NATS
    is_ungraded = _BETAS[beta] > _MAX_BETA and softmax(z).max(axis=1).mean() < _MODEST
    return float(_SLIPS[slips]) if is_clear and not is_ungraded else 0


def blame(z: Array, counts: Array, rates: Array) -> Blame:
    """Blame people only as far as the model is seen to be good, so weak scores overrule nobody.

    `z` and `counts` have the logits and the votes of the answered items.
    """
    claims, chance = softmax(z).max(axis=1), rates @ rates
    agrees = counts[np.arange(len(z)), z.argmax(axis=1)] / counts.sum(axis=1)
    usually, where_sure = agrees.mean(), agrees[claims >= np.quantile(claims, 0.75)].mean()
    if where_sure <= 0.5 or usually <= chance:
        return Blame()
    # People also err on the items that a good model doubts, where no fit can see who was wrong.
    on_doubts, shown = max(where_sure - usually, 0), _shown_slips(z, counts)
    goodness = (where_sure - chance) / (1 - chance)
    hidden = goodness**2 * on_doubts / (1 - chance)
    # No model is taken to be better than it claims, but some hidden errors pass for agreement.
    most = (1 - usually / claims.mean()) / (1 - chance) + hidden / 4
    least = np.clip((1 - usually) / 2 / (1 - chance), 1e-3, _USUAL_SLIPS)
    slips = float(max(min(shown + hidden, most), least))
    return Blame(
        slips,
        on_doubts=float(on_doubts / max(1 - usually, 1e-3)),
        unexplained=float(max(1 - where_sure - slips, 0)),
        assumed=1 - 0.75 * min(shown / slips, 1),
    )
