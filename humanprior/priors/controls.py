"""Priors with the confusion structure taken out, to show how much of a gain it explains."""

from collections.abc import Callable
from typing import Any

import numpy as np

from humanprior.core.errors import InputError, unknown
from humanprior.priors.prior import MAX_DENSE_CLASSES, Prior, check_dense_size


def _identity(n_classes: int) -> Any:
    from scipy import sparse

    return np.eye(n_classes) if n_classes <= MAX_DENSE_CLASSES else sparse.eye_array(n_classes)


def _random(n_classes: int, rng: np.random.Generator) -> Prior:
    check_dense_size(n_classes)
    return Prior(rng.dirichlet(np.ones(n_classes), n_classes))


def _diagonal(prior: Prior, rng: np.random.Generator) -> Prior:
    kept = prior.matrix.diagonal()[:, None]
    return Prior(
        np.where(np.eye(prior.n_classes, dtype=bool), kept, (1 - kept) / (prior.n_classes - 1))
    )


def _shuffled(prior: Prior, rng: np.random.Generator) -> Prior:
    # One cycle through all classes, so that none keeps its place.
    cycle = rng.permutation(prior.n_classes)
    return prior.in_order(np.roll(cycle, 1)[np.argsort(cycle)], prior.kind, None)


_FROM_SIZE: dict[str, Callable[[int, np.random.Generator], Prior]] = {
    "uniform": lambda n_classes, _: Prior(_identity(n_classes), smoothing=1),
    "identity": lambda n_classes, _: Prior(_identity(n_classes)),
    "random": _random,
}
_FROM_PRIOR = {"diagonal": _diagonal, "shuffled": _shuffled}
CONTROLS = (*_FROM_SIZE, *_FROM_PRIOR)


def control_prior(kind: str, like: Prior | int, *, seed: int = 0) -> Prior:
    """Build a prior with no real confusions, to test whether a gain depends on them.

    Parameters
    ----------
    kind : {"uniform", "identity", "random", "diagonal", "shuffled"}
        "diagonal" keeps the diagonal of `like` and spreads the rest evenly. "shuffled" permutes
        the classes of `like`.
    like : Prior or int
        A prior for the same classes, or their number K. "diagonal" and "shuffled" need a prior.
    seed : int
        The seed for "random" and "shuffled".

    Returns
    -------
    Prior
        A prior of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> humanprior.control_prior("uniform", 2).matrix.tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """
    if kind not in CONTROLS:
        raise unknown("control", kind, CONTROLS)
    rng = np.random.default_rng(seed)
    if kind in _FROM_SIZE:
        control = _FROM_SIZE[kind](like.n_classes if isinstance(like, Prior) else like, rng)
    elif isinstance(like, Prior):
        control = _FROM_PRIOR[kind](like, rng)
    else:
        raise InputError(f"The {kind} control is made from another prior. Give one (--prior).")
    control.kind, control.classes = kind, like.classes if isinstance(like, Prior) else None
    return control
