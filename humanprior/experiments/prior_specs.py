"""Each kind of prior in params.yaml, and how it is built from a study's data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from humanprior.core.types import Array, Sparse
from humanprior.errors import InputError, unknown
from humanprior.experiments.splits import Split
from humanprior.experiments.study import Priors
from humanprior.io.settings import Count, Name, Positive, Settings
from humanprior.priors.embedding import TAU, centroid_prior, neighbour_prior
from humanprior.priors.human import human_prior
from humanprior.priors.prior import Prior


@dataclass(frozen=True)
class Evidence:
    """`arrays(model, name)` gives one of a model's extracted arrays, or None."""

    classes: tuple[str, ...]
    labels: Array
    votes: Sparse | None
    arrays: Callable[[str, str], Any]
    training_votes: tuple[Array, Array] | None = None


@dataclass
class View:
    """The evidence as one seed's priors may see it: of the held-out rows, calibration only."""

    evidence: Evidence
    seed: int
    _rows: Array
    specs: Mapping[str, "PriorSpec"]
    built: dict[str, Prior] = field(default_factory=dict)
    # Priors that read nothing of the split are built once for all seeds.
    used_split: bool = False

    @property
    def rows(self) -> Array:
        self.used_split = True
        return self._rows

    def votes(self, split: str) -> tuple[Any, Array]:
        evidence = self.evidence
        if split == "train" and evidence.training_votes is not None:
            return evidence.training_votes
        if split == "calibration" and evidence.votes is not None:
            return evidence.votes[self.rows], evidence.labels[self.rows]
        raise InputError(
            f"A prior in study.priors needs votes on {split} images, and this data set has none. "
            "Add votes to study.data, or use a proxy prior."
        )

    def embeddings(self, encoder: str) -> tuple[Array, Array]:
        """Of training images, or of calibration rows where there are none."""
        arrays = self.evidence.arrays
        if (features := arrays(encoder, "train_features")) is not None:
            return features, arrays(encoder, "train_labels")
        rows = self.rows[self.evidence.labels[self.rows] >= 0]
        return arrays(encoder, "test_features")[rows], self.evidence.labels[rows]

    def prior(self, name: str) -> Prior:
        if name not in self.built:
            self.built[name] = self.specs[name].build(self)
        return self.built[name]


class PriorSpec(Settings):
    top_k: Count | None = None
    temperature: Positive | None = None

    def _build(self, view: View) -> Prior:
        raise NotImplementedError

    def build(self, view: View) -> Prior:
        prior = self._build(view)
        prior = prior if self.temperature is None else prior.temper(self.temperature)
        return prior if self.top_k is None else prior.top_k(self.top_k)

    def check_references(
        self, key: str, models: Mapping[str, Any], priors: Mapping[str, Any]
    ) -> None:
        encoder = getattr(self, "encoder", None)
        if encoder is not None and encoder not in models:
            raise unknown(f"model in {key}.encoder (add it to study.models):", encoder, models)


class Human(PriorSpec):
    kind: Literal["human"]
    votes: Literal["calibration", "train"] = "calibration"

    def _build(self, view: View) -> Prior:
        return human_prior(*view.votes(self.votes), classes=view.evidence.classes)


class Centroid(PriorSpec):
    kind: Literal["centroid"]
    encoder: Name
    tau: Positive = TAU

    def _build(self, view: View) -> Prior:
        return centroid_prior(
            *view.embeddings(self.encoder), tau=self.tau, classes=view.evidence.classes
        )


class Neighbour(PriorSpec):
    kind: Literal["neighbour"]
    encoder: Name
    k: Count = 10

    def _build(self, view: View) -> Prior:
        return neighbour_prior(
            *view.embeddings(self.encoder), k=self.k, classes=view.evidence.classes
        )


AnyPrior = Annotated[Human | Centroid | Neighbour, Field(discriminator="kind")]


def build_priors(
    specs: Mapping[str, PriorSpec], evidence: Evidence, splits: Mapping[int, Split]
) -> Priors:
    priors: Priors = {name: {} for name in specs}
    shared: dict[str, Prior] = {}
    for seed, split in splits.items():
        for name in specs:
            view = View(evidence, seed, split.calibration, specs, dict(shared))
            priors[name][seed] = view.prior(name)
            if not view.used_split:
                shared[name] = priors[name][seed]
    return priors
