"""Pool several judges' verdicts, each with the weight that people's answers give it.

`Pooled` multiplies models' probabilities. Verdicts are added up instead, since a judge who is
always one grade too harsh never names the right class, and is still worth listening to.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from humanprior.calibrators.fitting.folds import row_weights, rows_in_memory
from humanprior.core.numerics import centre, softmax
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample


def fit_judge_weights(whole: Sample, target: Target) -> Array:
    """Regress the answers on the verdicts. The weights are not negative, and start out equal."""
    from scipy.optimize import nnls

    sample = rows_in_memory(whole, target)[0]
    counts, n_judges = row_weights(sample) / row_weights(sample).mean(), len(sample.opinions)

    def departures(shares: Array) -> Array:
        values = shares @ np.arange(sample.n_classes)[:, None] if sample.ordered else shares
        return (np.sqrt(counts)[:, None] * (values - counts @ values / len(values))).ravel()

    wanted = departures(sample.distribution(target).toarray())
    said = np.column_stack([departures(softmax(logits[:])) for logits in sample.opinions])
    # A weight differs from the mean weight by about an equal share, before any row is seen.
    noise = nnls(said, wanted)[1] / np.sqrt(len(sample))
    pull = noise * (n_judges * np.eye(n_judges) - 1)
    found = nnls(np.vstack([said, pull]), np.append(wanted, np.zeros(n_judges)))[0] + 1e-9
    return found / found.sum()


def pooled_judges(each: Sequence[Array], weights: Array) -> Array:
    """Return the centred logits of the pool, from each judge's."""
    first, *rest = (float(w) * np.exp(logits) for logits, w in zip(each, weights, strict=True))
    return centre(np.log(sum(rest, first)))


def as_one_judge(sample: Sample, weights: Array) -> Sample:
    pool = pooled_judges([logits[:] for logits in sample.opinions], weights)
    return replace(sample, logits=pool, opinions=(), opinion_names=())
