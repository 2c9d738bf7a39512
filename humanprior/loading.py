"""Read back anything that has a `save` method."""

from typing import Any

from humanprior.calibrators.methods import METHODS
from humanprior.core import container
from humanprior.priors import prior


def load(path: container.PathLike) -> Any:
    """A saved calibrator or prior. Nothing is unpickled, and a damaged file is refused."""
    restorers = {kind.stored_as: kind._restore for kind, _ in METHODS.values()}
    return container.read(path, {**restorers, "prior": prior.restore})
