"""Everything that an experiment looks at. `build_study` makes one."""

from dataclasses import dataclass, field, replace

from humanprior.core.blocks import evenly_spaced
from humanprior.core.types import Array, Target
from humanprior.data.sample import Sample
from humanprior.io.splits import Split
from humanprior.study.prior_specs import Priors, PriorSpec

_SWEPT_CELLS = 2**22


@dataclass(frozen=True)
class Study:
    """`backbones` are calibrated. `rivals`, such as an ensemble, are scored as they are."""

    name: str
    backbones: dict[str, Sample]
    splits: dict[int, Split]
    target: Target
    priors: Priors
    main_prior: str
    # Every held-out row, with all that is known of it and each model's outputs.
    whole: Sample
    # How each prior was built. One that the user gave has no entry.
    prior_specs: dict[str, PriorSpec] = field(default_factory=dict)
    # By name, the indices of the classes in each group.
    groups: dict[str, Array] = field(default_factory=dict)
    proxy_prior: str | None = None
    rivals: dict[str, Sample] = field(default_factory=dict)
    # Whether the user asked to match people and has only labels, which are then the target.
    people_without_votes: bool = False

    @property
    def featured(self) -> str:
        """Return the backbone that sweeps and detailed figures use: the last one listed."""
        return list(self.backbones)[-1]

    @property
    def sample(self) -> Sample:
        return self.backbones[self.featured]

    @property
    def with_own_features(self) -> Sample:
        """Return the featured backbone's rows with its own features, and no second model's."""
        return replace(self.sample, features=self.whole.outputs[self.featured].features)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.whole.class_names

    @property
    def first_seed(self) -> int:
        return next(iter(self.splits))

    def few_enough(self, rows: Array) -> Array:
        """Pick evenly spaced rows, for experiments that score dozens of fits for each seed."""
        return rows[evenly_spaced(len(rows), max(1000, _SWEPT_CELLS // self.sample.n_classes))]

    def parts(self, seed: int, backbone: str | None = None) -> tuple[Sample, Sample]:
        """Return the calibration rows and the scored rows."""
        sample, split = self.backbones[backbone or self.featured], self.splits[seed]
        return sample.take(split.calibration), sample.take(split.scored)
