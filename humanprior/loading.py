"""Read back anything that has a `save` method."""

from typing import Any

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.registry import METHODS
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets
from humanprior.errors import InputError
from humanprior.io import container
from humanprior.priors import prior

_KINDS: list[type[Estimator]] = [ConformalSets, ReviewThreshold]
_KINDS += [method.kind for method in METHODS.values()]
# By the name of each type in a saved file.
_RESTORERS: dict[str, Any] = {kind.stored_as: kind.from_stored for kind in _KINDS}
_RESTORERS["prior"] = prior.restore


def restored(version: int, kind: str, fields: dict[str, Any]) -> Any:
    """Rebuild a pickled object from its saved form."""
    try:
        if version > container.VERSION or kind not in _RESTORERS:
            raise InputError(f"it holds a {kind!r} of version {version}, from a newer humanprior")
        return _RESTORERS[kind](fields)
    except InputError as error:
        raise InputError(f"Cannot load this pickle: {error}. Upgrade humanprior.") from error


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
    return container.read(path, _RESTORERS)
