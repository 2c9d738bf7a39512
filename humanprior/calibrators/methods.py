"""Method names, as the command and params.yaml use them, and loading by stored type."""

from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.hpc import HPC
from humanprior.calibrators.temperature import Temperature
from humanprior.errors import unknown

METHODS: dict[str, tuple[type[Calibrator], dict[str, Any]]] = {
    "hpc": (HPC, {}),
    "hpc-geometric": (HPC, {"rule": "geometric"}),
    "hpc-product": (HPC, {"rule": "product"}),
    "hpc+ts": (HPC, {"beta": "labels"}),
    "temperature": (Temperature, {}),
}


def make_calibrator(method: str, **settings: Any) -> Calibrator:
    """An unfitted calibrator, from a method's name and any of its settings."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    kind, fixed = METHODS[method]
    calibrator = kind(**fixed).set_params(**settings)
    calibrator._check_settings()
    return calibrator
