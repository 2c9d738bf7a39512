"""Every kind of prior, by the name that `humanprior prior --kind` and params.yaml use.

A kind is one function, and its signature says the rest. A parameter named in `INPUTS` is given
that input. Any other is a setting: it is keyword-only and has a default, and it becomes a key
of `--set` and of the prior's entry in params.yaml.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from humanprior.priors.controls import CONTROLS, control_prior
from humanprior.priors.embedding import centroid_prior, neighbour_prior
from humanprior.priors.human import human_prior
from humanprior.priors.hybrid import hybrid_prior
from humanprior.priors.prior import Prior
from humanprior.priors.text import text_prior, zero_shot_prior
from humanprior.priors.weighted import weighted_prior

# `labels` go with the rows of `votes` or `features`. `proxy` and `like` are another prior.
INPUTS = ("votes", "labels", "features", "class_embeddings", "proxy", "like", "classes", "top_k")


@dataclass(frozen=True)
class PriorKind:
    """With `reads_answers`, the function gets each person's answer as its votes, where known."""

    function: Callable[..., Prior]
    reads_answers: bool = False

    @property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @property
    def needs(self) -> list[str]:
        """These are the inputs that have no default."""
        return [name for name, p in self._parameters.items() if p.default is p.empty]

    @property
    def settings(self) -> dict[str, inspect.Parameter]:
        return {name: p for name, p in self._parameters.items() if name not in INPUTS}

    def takes(self, *names: str) -> bool:
        """Tell whether the function has a parameter with any of these names."""
        return any(name in self._parameters for name in names)

    def build(self, inputs: Mapping[str, Any], settings: Mapping[str, Any]) -> Prior:
        """Call the function with the settings, and with those of the inputs that it takes."""
        given = {name: value for name, value in inputs.items() if self.takes(name)}
        if self.reads_answers and inputs.get("answers") is not None:
            given["votes"] = inputs["answers"]
        return self.function(**given, **settings)


def adjusted(prior: Prior, temperature: float | None, top_k: int | None) -> Prior:
    """Temper a prior of any kind, and then keep the largest entries of each row."""
    prior = prior if temperature is None else prior.temper(temperature)
    return prior if top_k is None else prior.top_k(top_k)


KINDS = {
    "hybrid": PriorKind(hybrid_prior),
    "human": PriorKind(human_prior),
    "neighbour": PriorKind(neighbour_prior),
    "text": PriorKind(text_prior),
    "weighted": PriorKind(weighted_prior, reads_answers=True),
    "centroid": PriorKind(centroid_prior),
    "zero-shot": PriorKind(zero_shot_prior),
    **{name: PriorKind(partial(control_prior, name)) for name in CONTROLS},
}
