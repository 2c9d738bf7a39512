"""What a data set is: settings, the files that it needs, and a loader."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from humanprior.core.types import Array
from humanprior.data.checks import check_classes
from humanprior.data.names import Classes
from humanprior.data.sample import Sample
from humanprior.io.download import RemoteFile
from humanprior.io.settings import Settings, local_file
from humanprior.reader.class_lists import read_classes

GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Folders:
    """These folders hold the downloaded files and the user's own."""

    downloads: Path
    inputs: Path


def listed_classes(classes: str | list[str | int] | None, inputs: Path) -> Classes:
    """Read `study.data.classes`, which is a list of names or a file of them."""
    if isinstance(classes, str):
        return read_classes(local_file(inputs, classes))
    return Classes.named(check_classes(classes or ()))


def target_arrays(found: Sample) -> dict[str, Array]:
    """Return a sample's votes, single answers and groups, as the target store holds them."""
    arrays = {} if found.votes is None else {"votes": found.votes.toarray()}
    if found.answers is not None:
        arrays |= {f"answer_{name}": values for name, values in found.answers.arrays().items()}
    return arrays if found.groups is None else arrays | {"groups": found.groups}


@dataclass
class Prepared:
    """A loaded data set is two stores, whose arrays docs/contributing.md lists.

    Models see only `images`, so they cannot learn from a scored label, and editing the votes
    extracts nothing again.
    """

    images: dict[str, Array]
    targets: dict[str, Array]
    image_attributes: dict[str, Any] = field(default_factory=dict)
    # By model, the outputs that were given in place of images.
    scores: dict[str, dict[str, Array]] = field(default_factory=dict)
    # If not, the labels among `targets` are the plurality votes.
    has_labels: bool = True
    # Whether models gave the votes, and not people.
    simulated_votes: bool = False

    def stores(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """Return the arrays of the image store and those of the target store.

        Class names belong to the targets. Models get a text for each output, as CLIP needs.
        """
        of_classes = {k: self.images[k] for k in ("classes", "head_columns") if k in self.images}
        inputs = {k: values for k, values in self.images.items() if k not in of_classes}
        prompts = {"prompts": of_classes["classes"]} if inputs else {}
        return inputs | prompts, self.targets | of_classes


class Dataset(Settings):
    """A subclass's fields are the keys of `study.data`. `pipeline/sources.py` lists them all."""

    def sources(self) -> list[RemoteFile]:
        """Return the files that must be downloaded before `load` runs."""
        return []

    def load(self, folders: Folders) -> Prepared:
        """Read the data set from its downloads and from the user's inputs."""
        raise NotImplementedError
