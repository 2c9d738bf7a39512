"""Read back anything that has a `save` method."""

from typing import Any

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.registry import METHODS
from humanprior.conformal.sets import ConformalSets
from humanprior.core import container
from humanprior.priors import prior


def load(path: container.PathLike) -> Any:
    """A saved calibrator, prior or conformal sets. A damaged or newer file is refused."""
    kinds: list[type[Estimator]] = [ConformalSets, *(kind for kind, _ in METHODS.values())]
    restorers = {kind.stored_as: kind.from_stored for kind in kinds}
    return container.read(path, {**restorers, "prior": prior.restore})
