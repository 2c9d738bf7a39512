"""The settings that `compare` and the pipeline share, and the experiments that `compare` runs."""

from typing import Any

from pydantic import Field

from humanprior.crowd.screening import Dropping
from humanprior.io.settings import Settings
from humanprior.study.experiments import conformal, consensus, examples, timing
from humanprior.study.experiments.conformal import ConformalSettings
from humanprior.study.experiments.consensus import ConsensusSettings
from humanprior.study.experiments.results import Results
from humanprior.study.experiments.timing import TimingSettings
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.splits import Splitting
from humanprior.study.tuning import Tuned


class StudySettings(Settings):
    """These sections of params.yaml do not depend on where the outputs come from."""

    split: Splitting = Splitting()
    tune: Tuning = Tuning()
    conformal: ConformalSettings = ConformalSettings()
    timing: TimingSettings = TimingSettings()
    consensus: ConsensusSettings = ConsensusSettings()
    ship: Shipping = Shipping()
    drop_unreliable: Dropping = "random"
    accept: list[str] = Field(default_factory=list)


class Comparison(StudySettings):
    """The params of `compare`. A project's whole params.yaml can be given."""

    groups: dict[str, list[str]] = Field(default_factory=dict)
    # Of a pipeline's study only `skip` applies, and the sections after it are passed over.
    study: dict[str, Any] = Field(default_factory=dict)
    studies: Any = None
    models: Any = None
    download: Any = None
    extract: Any = None
    cluster: Any = None
    shift: Any = None
    sweeps: Any = None
    theory: Any = None

    def as_params(self) -> dict[str, Any]:
        """Return the settings with every default filled in, as the report records them."""
        return self.model_dump(mode="json", include=set(StudySettings.model_fields))

    def completed(self, results: Results, tuned: Tuned) -> Results:
        """Run the experiments that follow `evaluate`, and add their tables."""
        no_model, n_classes = timing.ForwardPass({}, {}), tuned.study.sample.n_classes
        times = timing.measure(self.timing, n_classes, no_model) if self.timing.run else None
        return (
            results.plus("conformal", conformal.run(tuned, self.conformal))
            .plus("examples", examples.run(tuned))
            .plus("timing", times)
            .plus("consensus", consensus.run(tuned, self.consensus))
        )
