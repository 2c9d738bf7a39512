"""Read back anything that has a `save` method."""

from importlib import import_module
from pathlib import Path
from typing import Any

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.registry import METHODS
from humanprior.core.errors import InputError
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets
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


def is_bundle(path: container.PathLike) -> bool:
    return Path(path, "bundle.json").is_file()


def load_saved(path: container.PathLike) -> Any:
    """Read a saved file, or a bundle's calibrator without its model."""
    return container.read(Path(path, "calibrator.hpc") if is_bundle(path) else path, _RESTORERS)


def load(path: container.PathLike, *, device: str = "auto") -> Any:
    """Read a saved calibrator, prior, sets, threshold or bundle. A damaged or newer one is refused.

    Parameters
    ----------
    path : str or path
        A file that `save` or the `humanprior` command wrote, or a study's bundle.
    device : str
        Where a bundle's model runs: "auto", "cpu", "mps", "cuda" or "cuda:N".

    Returns
    -------
    Calibrator, Prior, ConformalSets, ReviewThreshold or a bundle's model
        The object that was saved. A bundle's model has `classes_`, `calibrator`, and the methods
        `predict_proba`, `predict`, `predict_review`, `logits` and `outputs`. Each takes one image
        or a list, as paths, bytes, PIL images or height × width × RGB arrays.

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
    >>> calibrator = humanprior.Temperature().fit(logits, labels)
    >>> calibrator.save("model.hpc")
    >>> humanprior.load("model.hpc").beta_ == calibrator.beta_
    True
    """
    if not is_bundle(path):
        return load_saved(path)
    # This is imported by name, so that no stage which reads a calibrator depends on models.
    return import_module("humanprior.deploy.bundle").Bundle(path, device)
