"""Read back anything that has a `save` method."""

from pathlib import Path
from typing import Any

from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.methods.damage_blend import DamageBlend
from humanprior.calibrators.methods.platt import Platt
from humanprior.calibrators.methods.verdict_table import VerdictTable
from humanprior.calibrators.registry import METHODS
from humanprior.core.errors import InputError
from humanprior.decisions.per_question import PerQuestion
from humanprior.decisions.review import ReviewThreshold
from humanprior.decisions.sets import ConformalSets
from humanprior.io import container, migration
from humanprior.priors.prior import Prior

_KINDS: list[type[Estimator | Prior | PerQuestion]] = [
    PerQuestion,
    Prior,
    ConformalSets,
    ReviewThreshold,
    DamageBlend,
    Platt,
    VerdictTable,
]
_BY_NAME = {kind.stored_as: kind for kind in _KINDS + [each.kind for each in METHODS.values()]}


def restore(version: int, kind: str, fields: dict[str, Any]) -> Any:
    """Rebuild one object from its stored fields."""
    if kind not in _BY_NAME:
        raise InputError(f"it holds a {kind!r}, which cannot be used here")
    return _BY_NAME[kind].from_stored(migration.upgraded(version, kind, fields))


def is_bundle(path: container.PathLike) -> bool:
    return Path(path, "bundle.json").is_file()


def load_saved(path: container.PathLike) -> Any:
    """Read a saved file, or a bundle's calibrator without its model."""
    return container.read(Path(path, "calibrator.hpc") if is_bundle(path) else path, restore)
