"""Read back anything that has a `save` method."""

from pathlib import Path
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


def is_bundle(path: container.PathLike) -> bool:
    return Path(path, "bundle.json").is_file()


def load(path: container.PathLike) -> Any:
    """Read a saved file, or a bundle's calibrator. `humanprior.load` reads its model too."""
    return container.read(Path(path, "calibrator.hpc") if is_bundle(path) else path, _RESTORERS)
