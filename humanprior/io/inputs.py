"""A user's files as a checked sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from humanprior.core.sample import Sample, make_sample
from humanprior.errors import InputError
from humanprior.io.npy import read_npy


def read_array(name: str) -> Any:
    if not Path(name).is_file():
        raise InputError(f"{name} is not a file. Check the path.")
    return read_npy(Path(name))


@dataclass(frozen=True)
class Files:
    logits: str | None = None
    probs: str | None = None
    labels: str | None = None
    votes: str | None = None
    features: str | None = None

    def named(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}

    def arrays(self) -> dict[str, Any]:
        return {role: read_array(name) for role, name in self.named().items()}

    def sample(self, classes: Sequence[str] | None = None) -> Sample:
        return make_sample(**self.arrays(), classes=classes, sources=self.named())
