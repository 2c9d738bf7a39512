"""A user's files as a checked sample."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from humanprior.core.sample import Sample, make_sample
from humanprior.errors import InputError
from humanprior.io.npy import read_npy
from humanprior.priors.prior import Prior


def _existing(name: str) -> Path:
    if not Path(name).is_file():
        raise InputError(f"{name} is not a file. Check the path.")
    return Path(name)


def read_prior_matrix(name: str) -> Prior:
    return Prior(read_npy(_existing(name)))


@dataclass(frozen=True)
class Files:
    logits: str | None = None
    probs: str | None = None
    labels: str | None = None
    votes: str | None = None
    features: str | None = None
    groups: str | None = None
    classes: str | None = None

    def _named(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name and role != "classes"}

    def paths(self) -> list[Path]:
        return [Path(name) for name in self._named().values()]

    def for_prior(self, long: bool = False) -> dict[str, Any]:
        names = self.classes and tuple(_existing(self.classes).read_text().splitlines())
        arrays = {role: read_npy(_existing(name)) for role, name in self._named().items()}
        return {"labels": None, "classes": names} | arrays

    def sample(self, fitted: Any = None) -> Sample:
        values = self.for_prior()
        values["classes"] = values["classes"] or (fitted and fitted._class_names)
        sample = make_sample(**values, sources=self._named())
        if fitted:
            fitted._check_fits(sample)
        return sample
