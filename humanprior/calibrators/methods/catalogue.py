"""A record of each method that calibrates one model. A new method adds its line here."""

from dataclasses import dataclass, field
from typing import Any

from humanprior.calibrators.base import Calibrator
from humanprior.calibrators.methods.adaptive import AdaptiveHPC
from humanprior.calibrators.methods.auto import Auto
from humanprior.calibrators.methods.binning import Binning
from humanprior.calibrators.methods.constant import Constant
from humanprior.calibrators.methods.gated import GatedHPC
from humanprior.calibrators.methods.hpc import HPC
from humanprior.calibrators.methods.human_smoothing import HumanSmoothing
from humanprior.calibrators.methods.learned_alpha import LearnedAlphaHPC
from humanprior.calibrators.methods.no_votes import NoVotesHPC
from humanprior.calibrators.methods.ordered_logit import OrderedLogit
from humanprior.calibrators.methods.scaling import LinearScaling
from humanprior.calibrators.methods.temperature import Temperature
from humanprior.calibrators.methods.temperature_bias import TemperatureBias


@dataclass(frozen=True)
class Method:
    """All that the rest of the package knows about a method."""

    name: str
    kind: type[Calibrator]
    # The settings that tell it from other methods of its class.
    fixed: dict[str, Any] = field(default_factory=dict)
    # A rank by how much is fitted. Of methods that do equally well, the lowest is recommended.
    complexity: int = field(kw_only=True)
    # Whether it takes many minutes with hundreds of classes.
    slow: bool = False
    # Whether it is there only so that the paper can be checked.
    only_for_paper: bool = False
    # Whether it needs another model's scores.
    second_model: bool = False
    # Whether it takes the classes to be in order.
    ordered: bool = False

    def build(self, **settings: Any) -> Calibrator:
        """Return an unfitted calibrator, whose settings have been checked."""
        calibrator = self.kind(**self.fixed).set_params(**settings)
        calibrator.check_settings()
        return calibrator


_PAPER: dict[str, Any] = {"slow": True, "only_for_paper": True}
_RECORDS = (
    Method("hpc", HPC, complexity=2),
    Method("hpc-geometric", HPC, {"rule": "geometric"}, complexity=3, **_PAPER),
    Method("hpc-product", HPC, {"rule": "product"}, complexity=4, **_PAPER),
    Method("hpc+ts", HPC, {"beta": "labels"}, complexity=5, only_for_paper=True),
    Method("hpc-entropy-gate", GatedHPC, {"gate": "entropy"}, complexity=7, **_PAPER),
    Method("hpc-disagreement-gate", GatedHPC, {"gate": "kl"}, complexity=8, **_PAPER),
    Method("hpc-learned-alpha", LearnedAlphaHPC, complexity=11, **_PAPER),
    Method("hpc-adaptive", AdaptiveHPC, complexity=12),
    Method("hpc-shift-aware", AdaptiveHPC, {"feature_role": "shift"}, complexity=18),
    Method("hpc-no-votes", NoVotesHPC, complexity=6),
    Method("auto", Auto, complexity=17),
    Method("temperature", Temperature, complexity=0),
    Method("temperature-bias", TemperatureBias, complexity=1),
    Method("ordered-logit", OrderedLogit, complexity=1, ordered=True),
    Method("bcts", LinearScaling, {"form": "bcts"}, complexity=9),
    Method("vector", LinearScaling, {"form": "vector"}, complexity=10),
    Method("matrix", LinearScaling, {"form": "matrix"}, complexity=14, slow=True),
    Method("dirichlet", LinearScaling, {"form": "dirichlet"}, complexity=13, slow=True),
    Method("histogram", Binning, {"form": "histogram"}, complexity=15),
    Method("isotonic", Binning, {"form": "isotonic"}, complexity=16),
    Method("human-smoothing", HumanSmoothing, complexity=1, only_for_paper=True),
    Method("constant", Constant, complexity=-1),
)
SINGLE_MODEL = {method.name: method for method in _RECORDS}
