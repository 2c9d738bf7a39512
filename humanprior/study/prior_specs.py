"""Each kind of prior in params.yaml, and how it is built from a study's data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from humanprior.core.types import Array
from humanprior.errors import InputError, unknown, warn
from humanprior.io.settings import Count, Name, Positive, Settings
from humanprior.priors.controls import control_prior
from humanprior.priors.embedding import TAU, centroid_prior, neighbour_prior
from humanprior.priors.human import human_prior
from humanprior.priors.hybrid import KAPPA, hybrid_prior
from humanprior.priors.prior import Prior
from humanprior.priors.text import ZERO_SHOT_TAU, text_prior, zero_shot_prior
from humanprior.priors.weighted import HALF_LIFE_DAYS, weighted_prior
from humanprior.study.parallel import recording, warn_once_a_kind
from humanprior.study.source import Source
from humanprior.study.splits import Split

# By name, then by seed.
Priors = dict[str, dict[int, Prior]]


@dataclass
class View:
    """The source as one seed's priors may see it: of the held-out rows, calibration only."""

    source: Source
    _seed: int
    _rows: Array
    specs: Mapping[str, "PriorSpec"]
    built: dict[str, Prior] = field(default_factory=dict)
    # Priors that read nothing of the split are built once for all seeds.
    used_split: bool = False

    @property
    def rows(self) -> Array:
        self.used_split = True
        return self._rows

    def draw_seed(self) -> int:
        self.used_split = True
        return self._seed

    def votes(self, split: str) -> tuple[Any, Array]:
        source = self.source
        if split == "train" and source.training_votes is not None:
            return source.training_votes
        if split == "calibration" and source.votes is not None:
            return source.votes[self.rows], np.maximum(source.labels[self.rows], 0)
        raise InputError(
            f"A prior in study.priors needs votes on {split} images, and this data set has none. "
            "Add votes to study.data, or use a proxy prior."
        )

    def embeddings(self, encoder: str) -> tuple[Array, Array]:
        """Of training images, or of calibration rows where there are none."""
        arrays = self.source.arrays
        if (features := arrays(encoder, "train_features")) is not None:
            return features, arrays(encoder, "train_labels")
        rows = self.rows[self.source.labels[self.rows] >= 0]
        return arrays(encoder, "test_features")[rows], self.source.labels[rows]

    def prior(self, name: str) -> Prior:
        if name not in self.built:
            self.built[name] = self.specs[name].build(self)
        return self.built[name]


class PriorSpec(Settings):
    top_k: Count | None = None
    temperature: Positive | None = None

    @property
    def is_plain_human(self) -> bool:
        """Whether a calibrator would build this very prior from its own rows."""
        return False

    @property
    def is_independent(self) -> bool:
        """Whether it is made without other priors, and without the votes that calibrators see."""
        return True

    def reads_calibration_rows(self, source: Source) -> bool:
        """Whether cross-validation must rebuild it in each fold."""
        return False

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
    weighting: Literal["item", "annotator", "age"] | None = None
    half_life_days: Positive = HALF_LIFE_DAYS

    @property
    def is_plain_human(self) -> bool:
        changes = (self.weighting, self.top_k, self.temperature)
        return self.votes == "calibration" and changes == (None, None, None)

    @property
    def is_independent(self) -> bool:
        return self.votes == "train"

    def reads_calibration_rows(self, source: Source) -> bool:
        return self.votes == "calibration"

    def _build(self, view: View) -> Prior:
        (votes, labels), classes = view.votes(self.votes), view.source.classes
        if self.weighting is None:
            prior = human_prior(votes, labels, classes=classes)
        else:
            if self.votes == "calibration" and view.source.answers is not None:
                votes = view.source.answers.take(view.rows)
            prior = weighted_prior(
                votes,
                labels,
                weighting=self.weighting,
                half_life_days=self.half_life_days,
                classes=classes,
            )
        if self.votes == "train":
            prior.kind += ", from training images"
        return prior


class _FromEncoder(PriorSpec):
    encoder: Name

    def reads_calibration_rows(self, source: Source) -> bool:
        return source.arrays(self.encoder, "train_labels") is None


class Centroid(_FromEncoder):
    kind: Literal["centroid"]
    tau: Positive = TAU

    def _build(self, view: View) -> Prior:
        return centroid_prior(
            *view.embeddings(self.encoder), tau=self.tau, classes=view.source.classes
        )


class Neighbour(_FromEncoder):
    kind: Literal["neighbour"]
    k: Count = 10

    def _build(self, view: View) -> Prior:
        features, labels = view.embeddings(self.encoder)
        k = max(1, min(self.k, len(labels) - 1))
        if k < self.k:
            warn(f"A neighbour prior has only {len(labels)} rows, so its k is {k}, not {self.k}.")
        return neighbour_prior(features, labels, k=k, classes=view.source.classes)


class _FromClip(_FromEncoder):
    def check_references(
        self, key: str, models: Mapping[str, Any], priors: Mapping[str, Any]
    ) -> None:
        super().check_references(key, models, priors)
        if models[self.encoder].library != "open_clip":
            raise InputError(
                f"{key}.encoder is {self.encoder!r}, but this prior needs an open_clip model."
            )


class ZeroShot(_FromClip):
    kind: Literal["zero-shot"]
    tau: Positive = ZERO_SHOT_TAU

    def _build(self, view: View) -> Prior:
        prompts = view.source.arrays(self.encoder, "class_embeddings")
        return zero_shot_prior(
            *view.embeddings(self.encoder), prompts, tau=self.tau, classes=view.source.classes
        )


class Text(_FromClip):
    kind: Literal["text"]
    tau: Positive = TAU

    def reads_calibration_rows(self, source: Source) -> bool:
        return False

    def _build(self, view: View) -> Prior:
        prompts = view.source.arrays(self.encoder, "class_embeddings")
        return text_prior(prompts, tau=self.tau, classes=view.source.classes)


class _FromPrior(PriorSpec):
    of: Name

    @property
    def is_independent(self) -> bool:
        return False

    def check_references(
        self, key: str, models: Mapping[str, Any], priors: Mapping[str, Any]
    ) -> None:
        plain = [name for name, spec in priors.items() if not isinstance(spec, _FromPrior)]
        if self.of not in plain:
            raise unknown(f"prior in {key}.of:", self.of, plain)


class Hybrid(_FromPrior):
    kind: Literal["hybrid"]
    kappa: Positive = KAPPA

    def reads_calibration_rows(self, source: Source) -> bool:
        return True

    def _build(self, view: View) -> Prior:
        votes, labels = view.votes("calibration")
        return hybrid_prior(
            votes, labels, view.prior(self.of), kappa=self.kappa, classes=view.source.classes
        )


class Control(_FromPrior):
    kind: Literal["uniform", "identity", "random", "diagonal", "shuffled"]

    def _build(self, view: View) -> Prior:
        return control_prior(self.kind, view.prior(self.of), seed=view.draw_seed())


AnyPrior = Annotated[
    Human | Centroid | Neighbour | ZeroShot | Text | Hybrid | Control, Field(discriminator="kind")
]


def build_priors(
    specs: Mapping[str, PriorSpec], source: Source, splits: Mapping[int, Split]
) -> Priors:
    priors: Priors = {name: {} for name in specs}
    shared: dict[str, Prior] = {}
    messages = []
    for seed, split in splits.items():
        for name in specs:
            view = View(source, seed, split.calibration, specs, dict(shared))
            priors[name][seed], warned = recording(view.prior, [name])
            messages += warned
            if not view.used_split:
                shared[name] = priors[name][seed]
    warn_once_a_kind("Priors", messages)
    return priors
