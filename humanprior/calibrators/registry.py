"""Every method, by the name that the command and params.yaml use."""

from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.methods.catalogue import SINGLE_MODEL, Method
from humanprior.calibrators.methods.pooled import Pooled
from humanprior.core.errors import unknown

# `Pooled` puts one of the others on top of its ensemble, so it joins them only here.
METHODS = SINGLE_MODEL | {"pooled": Method("pooled", Pooled, complexity=18, second_model=True)}


def make_calibrator(method: str, **settings: Any) -> Calibrator:
    """Build a calibrator from a method's name.

    Parameters
    ----------
    method : str
        A name from docs/methods.md, such as "hpc" or "temperature".
    **settings
        Any arguments of that method's constructor.

    Returns
    -------
    Calibrator
        An unfitted calibrator.

    Examples
    --------
    >>> import humanprior
    >>> humanprior.make_calibrator("hpc-geometric", alpha=0.2)
    HPC(rule='geometric', alpha=0.2)
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    return METHODS[method].build(**settings)
