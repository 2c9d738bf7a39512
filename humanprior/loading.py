"""Read back anything that has a `save` method."""

from typing import Any

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.registry import METHODS
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets
from humanprior.io import container
from humanprior.priors import prior


def load(path: container.PathLike) -> Any:
    """Read a saved calibrator, prior, sets or threshold. A damaged or newer file is refused.

    Parameters
    ----------
    path : str or path
        A file that `save` or the `humanprior` command wrote.

    Returns
    -------
    Calibrator, Prior, ConformalSets or ReviewThreshold
        The object that was saved.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> calibrator.save("model.hpc")
    >>> humanprior.load("model.hpc").beta_ == calibrator.beta_
    True
    """
    kinds: list[type[Estimator]] = [ConformalSets, ReviewThreshold]
    kinds += [kind for kind, _ in METHODS.values()]
    restorers = {kind.stored_as: kind.from_stored for kind in kinds}
    return container.read(path, {**restorers, "prior": prior.restore})
