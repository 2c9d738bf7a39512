"""Method names, as the command and params.yaml use them."""

from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.methods.adaptive import AdaptiveHPC
from humanprior.calibrators.methods.auto import Auto
from humanprior.calibrators.methods.binning import Binning
from humanprior.calibrators.methods.gated import GatedHPC
from humanprior.calibrators.methods.hpc import HPC
from humanprior.calibrators.methods.human_smoothing import HumanSmoothing
from humanprior.calibrators.methods.learned_alpha import LearnedAlphaHPC
from humanprior.calibrators.methods.no_votes import NoVotesHPC
from humanprior.calibrators.methods.pooled import Pooled
from humanprior.calibrators.methods.scaling import LinearScaling
from humanprior.calibrators.methods.temperature import Temperature
from humanprior.errors import unknown

METHODS: dict[str, tuple[type[Calibrator], dict[str, Any]]] = {
    "hpc": (HPC, {}),
    "hpc-geometric": (HPC, {"rule": "geometric"}),
    "hpc-product": (HPC, {"rule": "product"}),
    "hpc+ts": (HPC, {"beta": "labels"}),
    "hpc-entropy-gate": (GatedHPC, {"gate": "entropy"}),
    "hpc-disagreement-gate": (GatedHPC, {"gate": "kl"}),
    "hpc-learned-alpha": (LearnedAlphaHPC, {}),
    "hpc-adaptive": (AdaptiveHPC, {}),
    "hpc-shift-aware": (AdaptiveHPC, {"feature_role": "shift"}),
    "hpc-no-votes": (NoVotesHPC, {}),
    "auto": (Auto, {}),
    "pooled": (Pooled, {}),
    "temperature": (Temperature, {}),
    "bcts": (LinearScaling, {"form": "bcts"}),
    "vector": (LinearScaling, {"form": "vector"}),
    "matrix": (LinearScaling, {"form": "matrix"}),
    "dirichlet": (LinearScaling, {"form": "dirichlet"}),
    "histogram": (Binning, {"form": "histogram"}),
    "isotonic": (Binning, {"form": "isotonic"}),
    "human-smoothing": (HumanSmoothing, {}),
}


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
    kind, fixed = METHODS[method]
    calibrator = kind(**fixed).set_params(**settings)
    calibrator.check_settings()
    return calibrator
