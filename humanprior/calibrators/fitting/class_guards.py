"""Guard a fit against classes and errors that its rows lack, and check its mix of classes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from humanprior.calibrators.fit_summary import rows_to_read
from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.folds import held_out_losses, row_weights
from humanprior.calibrators.fitting.problem import SMALL_CELLS, Problem
from humanprior.calibrators.prediction import Logits, Prediction, Predictor, Probabilities
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import listing
from humanprior.core.numerics import MASKED, TINY, centre, row_sum, softmax_centred
from humanprior.core.types import Array, Rows, Target
from humanprior.data import targets
from humanprior.data.names import numbered
from humanprior.data.sample import Sample

# A mix is put down to chance unless an even one would give it less often than this.
_CHANCE = 1e-3
# A class with fewer rows is not scaled up any further, since its mean loss is too noisy.
_FEWEST_ROWS = 5
# Learning the mix is worth a warning if it would raise the NLL at an even mix by this share.
_HARM = 0.1
# A mean probability is clearly off a share if it is this far off in points, and as a ratio of odds.
_GAP, _ODDS = 0.02, 1.5
_SHARE_CELLS = 2**18

BlockProbs = Callable[[Array, Sample, slice], Array]


def _class_counts(sample: Sample) -> Array:
    answers = sample.true_classes()
    return np.bincount(answers[answers >= 0], minlength=sample.n_classes)


def absent_classes(sample: Sample, target: Target) -> Array | None:
    """Which classes have no row, or None if chance explains that many.

    A class that never wins a row is still present if its shares of the votes add up to a row.
    """
    from scipy.special import bdtrc

    counts, k = _class_counts(sample), sample.n_classes
    absent: Array = (counts == 0) & (sample.distribution(target).sum(axis=0) < 1)
    if not absent.any() or absent.all():
        return None
    # Copies of an item are one draw from the mix.
    items = counts.sum() if sample.groups is None else len(np.unique(sample.groups))
    # A natural sample has a tail, in which a class may be as rare as the rarest that was seen.
    rarest = min(max(counts[~absent].min(), 1) / counts.sum(), 1 / k)
    return absent if bdtrc(absent.sum() - 1, k, (1 - rarest) ** items) < _CHANCE else None


def note_on_absent(classes: Array, absent: Array, are_spared: bool) -> str:
    effect = " They keep the probabilities of temperature scaling." if are_spared else ""
    return (
        f"These rows lack {absent.sum():,} of the {len(absent):,} classes "
        f"({listing(classes[absent])}).{effect} Add rows of every class."
    )


def masking(centred: Array, absent: Array) -> Array:
    return centre(np.where(absent, MASKED, centred))


def among_present(sample: Sample, absent: Array) -> Sample:
    """The sample as if the absent classes did not exist. Its logits are masked as they are read."""
    votes = sample.votes
    if votes is not None:
        votes = votes.copy()
        votes.data[absent[votes.indices]] = 0
        votes.eliminate_zeros()
    return replace(sample, logits=_Masked(sample.logits, absent), votes=votes)


class _Masked:
    def __init__(self, logits: Rows, absent: Array) -> None:
        self._logits, self._absent = logits, absent
        self.shape, self.dtype = logits.shape, np.promote_types(logits.dtype, np.float32)

    def __getitem__(self, rows: slice) -> Array:
        return masking(centre(self._logits[rows]), self._absent)


def with_absent(present: Prediction, scaled: Array, absent: Array) -> Probabilities:
    """Absent classes keep `softmax(scaled)`, and the others share the rest as `present` does."""
    plain = softmax_centred(scaled)
    shares = np.where(absent, 0.0, present.probs())
    rest = row_sum(np.where(absent, 0.0, plain))
    return Probabilities(np.where(absent, plain, rest * shares / (row_sum(shares) + TINY)))


def _voted_rows(sample: Sample, target: Target, cells: int) -> Sample:
    """Return a random part of the rows that count, with at most that many logits."""
    counted = targets.has_votes(sample.distribution(target)) & (row_weights(sample) > 0)
    rows = np.flatnonzero(counted)
    return sample.take(rows[rows_to_read(len(rows), max(1, cells // sample.n_classes))])


def share_for_doubt(
    block_probs: BlockProbs, sample: Sample, target: Target, mean_count: float
) -> float:
    """Return the share of the model's own probabilities that keeps a fit at `least_doubt`."""
    if target not in sample.targets:
        return 0.0
    problem = Problem.of(sample, target, mean_count)
    # A rare label has few errors by nature, so only none at all is suspect.
    if not (least := problem.least_doubt) or (sample.is_yes_no and problem.disagreements):
        return 0.0
    part = _voted_rows(sample, target, SMALL_CELLS)
    logits = part.logits[:].astype(float)
    top = np.arange(len(part)), logits.argmax(axis=1)
    own, fitted = (
        np.average(1 - probs[top], weights=part.weights)
        for probs in (softmax_centred(centre(logits)), block_probs(logits, part, slice(None)))
    )
    wanted = min(least, own)
    # A fit whose β is held at its bound misses it only by rounding.
    return float((wanted - fitted) / (own - fitted)) if fitted < 0.99 * wanted else 0.0


def _share_most_off(probs: Array, part: Sample, target: Target) -> tuple[str, float, float] | None:
    """Return the class whose mean probability is most clearly off its share, and both, if any."""
    from scipy.special import ndtri

    wanted, weights = part.distribution(target).toarray(), row_weights(part)
    weights = weights / weights.sum()
    mean, share = weights @ probs, weights @ wanted
    gap = np.abs(mean - share)
    # The noise of one label for each row, unless the rows scatter more. Votes have less.
    scatter = np.maximum(probs * (1 - probs), (probs - wanted) ** 2)
    errors = gap / np.sqrt(weights**2 @ scatter + TINY)
    high, low = np.maximum(mean, share), np.minimum(mean, share)
    is_large = (gap > _GAP) & (high * (1 - low) > _ODDS * low * (1 - high))
    is_off = is_large & (errors > -ndtri(_CHANCE / 2 / len(gap)))
    if not is_off.any():
        return None
    # Of two classes that are equally far off, the rarer says more.
    worst = int(np.argmax(is_off * gap / (high + TINY)))
    return (part.classes or numbered(len(gap)))[worst], float(mean[worst]), float(share[worst])


def note_on_shares(block_probs: BlockProbs, sample: Sample, target: Target) -> str:
    """Say so if the fit's mean probability of a class is clearly off that class's share."""
    if target not in sample.targets or absent_classes(sample, target) is not None:
        return ""  # Such rows say nothing of the true shares.
    part = _voted_rows(sample, target, _SHARE_CELLS)
    probs = join(map_blocks(lambda z, rows: block_probs(z, part, rows), part.logits))
    if (found := _share_most_off(probs, part, target)) is None:
        return ""
    name, mean, share = found
    return (
        f"Class {name} gets a mean probability of {mean:.1%} on these rows, but has {share:.1%} "
        f"of their {target}. If production has their mix, use the method temperature-bias, which "
        "fits a bias for each class."
    )


def note_on_mix(predict: Predictor, sample: Sample, target: Target) -> str:
    """Say so if the rows' mix is not the model's, and learning it would do harm at an even mix.

    An uneven mix is no finding by itself, since most natural samples have one.
    """
    from scipy.special import chdtrc

    counts = _class_counts(sample)
    counts = counts[counts > 0]
    k = len(counts)
    if k < 2 or chdtrc(k - 1, k * counts.var() / counts.mean()) > _CHANCE:
        return ""
    part = _voted_rows(sample, target, SMALL_CELLS)
    beta = fit_beta(Problem.of(part, target))
    if _share_most_off(softmax_centred(beta * centre(part.logits[:])), part, target) is None:
        return ""
    plain, fitted = (
        held_out_losses([formula], [(part, part)], target)
        for formula in (lambda centred, _: Logits(beta * centred), predict)
    )
    evenly = 1 / np.maximum(_class_counts(part), _FEWEST_ROWS)[part.true_classes()]
    gain, even_gain = (
        1 - np.average(fitted, weights=w) / (np.average(plain, weights=w) + TINY)
        for w in (None, evenly)
    )
    if gain < 0.01 or even_gain > -_HARM:
        return ""
    return (
        f"Much of the gain comes from the class mix of these rows ({counts.min():,} to "
        f"{counts.max():,} a class): the NLL is {gain:.1%} below temperature's on them, but "
        f"{-even_gain:.1%} above it if all classes count "
        "alike. If production has another mix, state it with class_mix or sample_weight."
    )
