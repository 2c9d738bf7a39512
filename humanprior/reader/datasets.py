"""What a data set is: settings, the files that it needs, and a loader."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from humanprior.core.findings import noting
from humanprior.core.types import Array
from humanprior.data.checks import check_classes
from humanprior.data.names import Classes
from humanprior.data.questions import Questions
from humanprior.data.sample import Role, Sample
from humanprior.io.download import RemoteFile
from humanprior.io.settings import Settings, local_file
from humanprior.reader.class_lists import read_classes


@dataclass(frozen=True)
class Folders:
    """These folders hold the downloaded files and the user's own."""

    downloads: Path
    inputs: Path


@dataclass(frozen=True)
class ImageStore:
    """The contents of a study's store of images, which docs/contributing.md lists.

    Models see only this, so they cannot learn from a scored label, and editing the votes extracts
    nothing again.
    """

    arrays: dict[str, Array] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


def listed_classes(classes: str | list[str | int] | None, inputs: Path) -> Classes:
    """Read `study.data.classes`, which is a list of names or a file of them."""
    if isinstance(classes, str):
        return read_classes(local_file(inputs, classes))
    return Classes.named(check_classes(classes or ()))


def file_names(*settings: str | Sequence[str] | None) -> list[str]:
    """List once each file that these settings name, without its selector."""
    names = (x for each in settings if each for x in ([each] if isinstance(each, str) else each))
    return list(dict.fromkeys(name.partition("::")[0] for name in names))


class Dataset(Settings):
    """A subclass's fields are the keys of `study.data`."""

    def sources(self) -> list[RemoteFile]:
        """Return the files that must be downloaded before `load` runs."""
        return []

    def own_files(self, inputs: Path) -> list[str]:
        """Name the user's files that `load` reads, relative to `inputs`. Images are left out."""
        return []

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        """Read the held-out rows, and the images, from the downloads and the user's inputs."""
        raise NotImplementedError

    def load_questions(self, folders: Folders) -> tuple[Questions[Sample], ImageStore]:
        """Read each question's rows, with their findings. Only a user's scores have several."""
        with noting() as findings:
            sample, images = self.load(folders)
        return Questions.one(sample.with_findings(findings)), images


class StoredScores(Dataset):
    """A data set of this kind has each model's outputs in its sample, and no images."""

    def roles(self) -> dict[str, Role]:
        """Return the role of each model that `study.models` may name."""
        raise NotImplementedError

    @property
    def has_severities(self) -> bool:
        """Whether its rows come at several levels of corruption, for the shift experiment."""
        return False
