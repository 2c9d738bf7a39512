"""A user's own images: class folders, in an archive or not, or a table of paths."""

import posixpath
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from humanprior.core.types import Array
from humanprior.data.class_numbers import Numbering, indices_of
from humanprior.data.coded import Coded
from humanprior.data.names import Classes
from humanprior.datasets import cifar_n
from humanprior.datasets.base import Dataset, Folders, Prepared, listed_classes
from humanprior.errors import InputError, listing, warn
from humanprior.io.download import RemoteFile, source_at
from humanprior.io.settings import Sha256, local_file, local_path
from humanprior.reader.other_tables import read_image_table, read_image_votes
from humanprior.reader.roles.known import Options
from humanprior.vision.containers import SUFFIXES, Entry, list_entries
from humanprior.vision.images import index_arrays, verified_checksums


@dataclass(frozen=True)
class _Listed:
    entries: list[Entry]
    labels: Array
    from_folders: bool = False


def _from_class_folders(container: Path, folder: str) -> _Listed:
    """List the images under `folder`, each labelled by its class folder, and warn of the rest."""
    entries, labels, strays = [], [], Counter[str]()
    for entry in list_entries(container, folder):
        parts = PurePosixPath(entry.name).relative_to(folder).parts
        if any(part.startswith(".") or part == "__MACOSX" for part in parts):
            continue
        suffix = PurePosixPath(entry.name).suffix.lower()
        if suffix in SUFFIXES and len(parts) > 1:
            entries.append(entry)
            labels.append(parts[0])
        else:
            strays[
                (suffix or "without an ending") if len(parts) > 1 else "outside any class folder"
            ] += 1
    if not entries:
        raise InputError(
            f"{container / folder} has no images in class folders. Lay them out as <class>/<image>."
        )
    if strays:
        warn(
            f"Files skipped in {container / folder}: "
            f"{listing(f'{n} {what}' for what, n in strays.items())}."
        )
    return _Listed(entries, np.array(labels), from_folders=True)


def _from_table(
    container: Path, table: str, base: str, classes: Classes, options: Options
) -> _Listed:
    """List the images that a table names, with their labels. Its paths start from `base`."""
    paths, labels = read_image_table(table, classes, options)
    names = [posixpath.normpath(posixpath.join(base, path.replace("\\", "/"))) for path in paths]
    present = {entry.name: entry for entry in list_entries(container)}
    if missing := [name for name in names if name not in present]:
        raise InputError(
            f"{table} lists images that are not in {container}: {listing(missing)}. Paths are "
            "relative to the table."
        )
    return _Listed([present[name] for name in names], labels)


def _sorted_classes(found: set[str]) -> list[str]:
    """Sort the class names, but refuse numbers whose order as text would differ."""
    names = sorted(found)
    if all(name.isdecimal() for name in names) and names != sorted(names, key=int):
        raise InputError(
            f"The classes are numbers, which sort differently as text ({listing(names)}). "
            "List them in the order of the model's outputs, in study.data.classes."
        )
    return names


class OwnImages(Dataset):
    kind: Literal["images"]
    test: str
    train: str | None = None
    archive: str | None = None
    sha256: Sha256 | None = None
    classes: str | list[str | int] | None = None
    votes: str | None = None
    reading: Options = Options()
    train_votes: Literal["cifar10n", "cifar100n"] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.train and posixpath.normpath(self.train) == posixpath.normpath(self.test):
            raise ValueError("train and test are the same images. Scored images must be unseen.")
        return self

    def _remote(self) -> RemoteFile | None:
        return source_at(self.archive, self.sha256) if self.archive else None

    def sources(self) -> list[RemoteFile]:
        return list(filter(None, [self._remote(), cifar_n.SOURCES.get(self.train_votes or "")]))

    def _container(self, folders: Folders) -> tuple[Path, str]:
        """Return the folder or archive of the images, and the name that the store gives it."""
        if remote := self._remote():
            return folders.downloads / remote.name, f"downloads/{remote.name}"
        return local_path(folders.inputs, self.archive or "."), f"inputs/{self.archive or '.'}"

    def _list(self, name: str, container: Path, inputs: Path, classes: Classes) -> _Listed:
        """List one split, which `name` gives as a table or as a folder of class folders."""
        name = posixpath.normpath(name)
        if (inputs / name.partition("::")[0]).is_file():
            return _from_table(
                container,
                local_file(inputs, name),
                "" if self.archive else posixpath.dirname(name),
                classes,
                self.reading,
            )
        if not self.archive:
            local_path(inputs, name)
        return _from_class_folders(container, "" if name == "." else name)

    def load(self, folders: Folders) -> Prepared:
        """Index and check every image, and read the labels and any votes."""
        container, place = self._container(folders)
        named = {"test": self.test} | ({"train": self.train} if self.train else {})
        classes = listed_classes(self.classes, folders.inputs)
        splits = {
            split: self._list(name, container, folders.inputs, classes)
            for split, name in named.items()
        }
        if "train" in splits and (
            both := set(splits["train"].entries) & set(splits["test"].entries)
        ):
            raise InputError(
                f"These images are in both train and test: {listing(e.name for e in both)}."
            )
        if not classes.names:
            classes = Classes.named(
                _sorted_classes({str(x) for s in splits.values() for x in s.labels})
            )
        images, labels = {"classes": np.array(classes.names)}, {}
        for split, listed in splits.items():
            meaning = "names" if listed.from_folders else self.reading.class_numbers
            numbering = Numbering(self.reading.first_label or 0, meaning)
            labels[split] = indices_of(Coded.of(listed.labels), named[split], classes, numbering)
            images |= index_arrays(split, [listed.entries])
            images[f"{split}_checksums"] = verified_checksums(container, listed.entries)
        images |= {"train_labels": labels["train"]} if self.train else {}
        targets = {"labels": labels["test"]}
        # Copies of one image stay on one side of every split.
        distinct, copies = np.unique(images["test_checksums"], return_inverse=True)
        if len(distinct) < len(copies):
            targets["groups"] = copies
        if self.votes:
            names = [entry.name for entry in splits["test"].entries]
            targets |= read_image_votes(
                local_file(folders.inputs, self.votes), names, labels["test"], classes, self.reading
            )
        if self.train_votes:
            targets |= cifar_n.read_train_votes(
                folders.downloads, self.train_votes, len(images["classes"])
            )
        return Prepared(images, targets, {"containers": [place], "as_stored": False})
