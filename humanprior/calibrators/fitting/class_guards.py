"""Guard a fit against classes that its rows lack, and against their mix of classes."""

from dataclasses import replace

import numpy as np

from humanprior.calibrators.fitting.beta import fit_beta
from humanprior.calibrators.fitting.folds import held_out_losses
from humanprior.calibrators.fitting.problem import SMALL_CELLS, Problem
from humanprior.calibrators.prediction import Logits, Prediction, Predictor, Probabilities
from humanprior.core.blocks import evenly_spaced
from humanprior.core.numerics import MASKED, TINY, centre, row_sum, softmax_centred
from humanprior.core.types import Array, Rows, Target
from humanprior.data import targets
from humanprior.data.sample import Sample
from humanprior.errors import listing

# A mix is put down to chance unless an even one would give it less often than this.
_CHANCE = 1e-3
# A class with fewer rows is not scaled up any further, since its mean loss is too noisy.
_FEWEST_ROWS = 5


def _class_counts(sample: Sample) -> Array:
    answers = sample.true_classes()
    return np.bincount(answers[answers >= 0], minlength=sample.n_classes)


def absent_classes(sample: Sample) -> Array | None:
    """Which classes have no row, or None if chance explains that many."""
    from scipy.special import bdtrc

    counts, k = _class_counts(sample), sample.n_classes
    absent: Array = counts == 0
    if not absent.any() or absent.all():
        return None
    return absent if bdtrc(absent.sum() - 1, k, (1 - 1 / k) ** counts.sum()) < _CHANCE else None


def note_on_absent(classes: Array, absent: Array, are_spared: bool) -> str:
    effect = (
        "They keep the probabilities of temperature scaling. Add rows of every class."
        if are_spared
        else "This method can learn to rule them out. Add rows of every class, or use auto."
    )
    return (
        f"These rows lack {absent.sum():,} of the {len(absent):,} classes "
        f"({listing(classes[absent])}). {effect}"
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


def note_on_mix(predict: Predictor, sample: Sample, target: Target) -> str:
    """Say so if much of the gain over temperature goes when every class counts alike."""
    from scipy.special import chdtrc

    counts = _class_counts(sample)
    counts = counts[counts > 0]
    k = len(counts)
    if k < 2 or chdtrc(k - 1, k * counts.var() / counts.mean()) > _CHANCE:
        return ""
    rows = np.flatnonzero(targets.has_votes(sample.distribution(target)))
    part = sample.take(rows[evenly_spaced(len(rows), max(1, SMALL_CELLS // sample.n_classes))])
    beta = fit_beta(Problem.of(part, target))
    plain, fitted = (
        held_out_losses([formula], [(part, part)], target)
        for formula in (lambda centred, _: Logits(beta * centred), predict)
    )
    evenly = 1 / np.maximum(_class_counts(part), _FEWEST_ROWS)[part.true_classes()]
    gain, even_gain = (
        1 - np.average(fitted, weights=w) / (np.average(plain, weights=w) + TINY)
        for w in (None, evenly)
    )
    if gain < 0.01 or gain - even_gain < max(0.01, gain / 3):
        return ""
    return (
        f"Much of the gain comes from the class mix of these rows ({counts.min():,} to "
        f"{counts.max():,} a class): the NLL is {gain:.1%} below temperature's on them, but "
        f"{abs(even_gain):.1%} {'below' if even_gain > 0 else 'above'} it if all classes count "
        "alike. If production has another mix, state it with class_mix or sample_weight."
    )
