"""The entries of `study.priors`, and how each is built from a study's data.

The keys of an entry and the data that it reads follow from its function in `priors/kinds.py`,
so a new kind of prior needs nothing here.
"""

import functools
import itertools
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, create_model

from humanprior.core.blocks import take_rows
from humanprior.core.errors import InputError, unknown
from humanprior.core.findings import collecting, tell_once_a_code, warn
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.io.settings import Count, Name, Positive, Settings
from humanprior.io.splits import Split
from humanprior.priors.kinds import KINDS, PriorKind, adjusted
from humanprior.priors.prior import Prior
from humanprior.priors.weighted import HALF_LIFE_DAYS

# By name, then by seed.
Priors = dict[str, dict[int, Prior]]


@dataclass
class View:
    """One seed's priors see the sample through this, so they never reach a scored row."""

    sample: Sample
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
        sample = self.sample
        if split == "train" and sample.train_vote_labels is not None:
            return sample.train_votes, sample.train_vote_labels
        if split == "calibration" and sample.votes is not None:
            return sample.votes[self.rows], np.maximum(sample.true_classes()[self.rows], 0)
        raise InputError(
            f"A prior in study.priors needs votes on {split} images, and this data set has none. "
            "Add votes to study.data, or use a proxy prior."
        )

    def embeddings(self, encoder: str) -> tuple[Array, Array]:
        """Return features and labels of training images, or else of the calibration rows."""
        outputs = self.sample.outputs[encoder]
        if outputs.train_features is not None and outputs.train_labels is not None:
            return outputs.train_features[:], outputs.train_labels[:]
        classes = self.sample.true_classes()
        rows = self.rows[classes[self.rows] >= 0]
        features = self.features(encoder, rows)
        if outputs.role == "backbone" and not features.any():
            # Tied logits have no direction. They show all items as alike, and so does this.
            features = np.ones_like(features)
        return features, classes[rows]

    def features(self, encoder: str, rows: Array) -> Array:
        if (features := self.sample.outputs[encoder].features) is None:
            raise InputError(
                f"A prior needs the features of {encoder} on the test images. "
                "Give it `splits: [test, train]`."
            )
        return take_rows(features, rows)

    def prior(self, name: str) -> Prior:
        if name not in self.built:
            self.built[name] = self.specs[name].build(self)
        return self.built[name]


class PriorSpec(Settings):
    """One entry of `study.priors`. Each kind has a subclass with its own keys, in `_SPECS`."""

    top_k: Count | None = None
    temperature: Positive | None = None
    kind: str

    if TYPE_CHECKING:
        # Only the kinds that read embeddings, or another prior, have these keys.
        encoder: str
        of: str

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker cannot import a subclass by its name, so the entry travels as its keys.
        return _from_keys, (self.model_dump(),)

    @property
    def is_plain_human(self) -> bool:
        """Tell whether a calibrator would build this very prior from its own rows."""
        return False

    @property
    def is_independent(self) -> bool:
        """Tell whether it is made without other priors and the votes that calibrators see."""
        return not KINDS[self.kind].takes("votes", "proxy", "like")

    def reads_calibration_rows(self, sample: Sample) -> bool:
        """Tell whether cross-validation must rebuild it in each fold."""
        takes = KINDS[self.kind].takes
        return takes("votes") or (
            takes("features") and sample.outputs[self.encoder].train_labels is None
        )

    def check_references(
        self, key: str, models: Mapping[str, Any], priors: Mapping[str, Any]
    ) -> None:
        """Check that the study has the model and the other prior that this entry names."""
        if hasattr(self, "encoder") and self.encoder not in models:
            raise unknown(f"model in {key}.encoder (add it to study.models):", self.encoder, models)
        needs_clip = KINDS[self.kind].takes("class_embeddings")
        if needs_clip and models[self.encoder].library != "open_clip":
            raise InputError(
                f"{key}.encoder is {self.encoder!r}, but this prior needs an open_clip model."
            )
        plain = [name for name, spec in priors.items() if not hasattr(spec, "of")]
        if hasattr(self, "of") and self.of not in plain:
            raise unknown(f"prior in {key}.of:", self.of, plain)

    def _inputs(self, view: View) -> dict[str, Any]:
        """Read only what the kind takes, since a prior that reads no split serves every seed."""
        kind, sample = KINDS[self.kind], view.sample
        found: dict[str, Any] = {"classes": sample.class_names}
        if kind.takes("votes"):
            found["votes"], found["labels"] = view.votes("calibration")
            if kind.reads_answers and sample.answers is not None:
                found["answers"] = sample.answers.take(view.rows)
            if kind.takes("features"):
                found["features"] = view.features(self.encoder, view.rows)
        elif kind.takes("features"):
            found["features"], found["labels"] = view.embeddings(self.encoder)
        if kind.takes("class_embeddings"):
            embeddings: Any = sample.outputs[self.encoder].class_embeddings
            found["class_embeddings"] = embeddings[:]
        if kind.takes("proxy", "like"):
            found["proxy"] = found["like"] = view.prior(self.of)
        if kind.takes("seed"):
            found["seed"] = view.draw_seed()
        return found

    def _settings(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self.model_dump(include=set(KINDS[self.kind].settings))

    def build(self, view: View) -> Prior:
        inputs = self._inputs(view)
        prior = KINDS[self.kind].build(inputs, self._settings(inputs))
        return adjusted(prior, self.temperature, self.top_k)


class HumanSpec(PriorSpec):
    """The votes may be those on training images. With a `weighting`, the kind is `weighted`."""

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

    def reads_calibration_rows(self, sample: Sample) -> bool:
        return self.votes == "calibration"

    def build(self, view: View) -> Prior:
        kind, sample = KINDS["weighted" if self.weighting else "human"], view.sample
        votes, labels = view.votes(self.votes)
        inputs = {"votes": votes, "labels": labels, "classes": sample.class_names}
        if kind.reads_answers and self.votes == "calibration" and sample.answers is not None:
            inputs["answers"] = sample.answers.take(view.rows)
        prior = kind.build(inputs, self.model_dump(include=set(kind.settings)))
        if self.votes == "train":
            prior.kind += ", from training images"
        return adjusted(prior, self.temperature, self.top_k)


class NeighbourSpec(PriorSpec):
    """A fold or a sweep may leave fewer rows than `k`, so `k` shrinks to fit."""

    def _settings(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        settings, rows = super()._settings(inputs), len(inputs["labels"])
        k = max(1, min(settings["k"], rows - 1))
        if k < settings["k"]:
            warn(
                "few-neighbours",
                f"A neighbour prior has only {rows} rows, so its k is {k}, not {settings['k']}.",
            )
        return settings | {"k": k}


def _spec_of(name: str, kind: PriorKind) -> type[PriorSpec]:
    """Make the class that checks a kind's keys. Its numbers must be positive."""
    keys: dict[str, Any] = {"kind": (Literal[name], ...)}
    if kind.takes("features", "class_embeddings"):
        keys["encoder"] = (Name, ...)
    if kind.takes("proxy", "like"):
        keys["of"] = (Name, ...)
    numbers = {int: Count, float: Positive}
    for key, setting in kind.settings.items():
        # Each split brings its own seed.
        if key != "seed":
            keys[key] = (numbers.get(setting.annotation, setting.annotation), setting.default)
    return create_model(name, __base__=NeighbourSpec if name == "neighbour" else PriorSpec, **keys)


_SPECS: dict[str, type[PriorSpec]] = {"human": HumanSpec} | {
    name: _spec_of(name, kind) for name, kind in KINDS.items() if name not in ("human", "weighted")
}


def _from_keys(keys: dict[str, Any]) -> PriorSpec:
    return _SPECS[keys["kind"]](**keys)


if TYPE_CHECKING:
    AnyPrior = PriorSpec
else:
    AnyPrior = Annotated[
        functools.reduce(operator.or_, _SPECS.values()), Field(discriminator="kind")
    ]


def build_priors(
    specs: Mapping[str, PriorSpec], sample: Sample, splits: Mapping[int, Split]
) -> Priors:
    """Build every prior for every seed, and give each kind of warning once."""
    priors: Priors = {name: {} for name in specs}
    shared: dict[str, Prior] = {}
    with collecting() as findings:
        for (seed, split), name in itertools.product(splits.items(), specs):
            view = View(sample, seed, split.calibration, specs, dict(shared))
            priors[name][seed] = view.prior(name)
            if not view.used_split:
                shared[name] = priors[name][seed]
    tell_once_a_code("Priors", findings)
    return priors
