"""A few votes, backed by a proxy prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core import checks
from humanprior.errors import quietly
from humanprior.priors.human import human_prior, voted_rows
from humanprior.priors.prior import Prior, as_prior

KAPPA = 100.0


def hybrid_prior(
    votes: Any,
    labels: Any,
    proxy: Any,
    *,
    kappa: float = KAPPA,
    classes: Sequence[Any] | None = None,
) -> Prior:
    """Eq. 9, with the weight `n / (n + kappa)` on the human row of a class that has n votes.

    People rarely err, so it takes many votes to see a confusion at all: hence a large `kappa`.
    A row of shares counts as one vote. `labels` may be None.
    """
    checks.check_number("kappa", kappa, 0, open_low=True)
    counts, rows, names = voted_rows(votes, labels, classes)
    proxy = as_prior(proxy, counts.shape[1], names)
    with quietly():
        human = human_prior(counts, rows)
    seen = np.bincount(rows, counts.sum(axis=1), counts.shape[1])[:, None]
    weight = seen / (seen + kappa)
    blend = weight * human.matrix + (1 - weight) * proxy.matrix
    return Prior(blend, names or proxy.classes, "hybrid").built_from(human.source)
