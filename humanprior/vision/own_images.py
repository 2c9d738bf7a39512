"""A user's own images: class folders, a flat folder or a table of paths, in an archive or not."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from humanprior.core.blocks import evenly_spaced
from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.types import Array
from humanprior.data.class_numbers import Numbering, indices_of
from humanprior.data.coded import Coded
from humanprior.data.leakage import group_images
from humanprior.data.names import Classes
from humanprior.data.sample import Sample, no_scores
from humanprior.data.targets import has_votes, plurality
from humanprior.io.download import RemoteFile, source_at
from humanprior.io.settings import (
    Positive,
    Sha256,
    check_watched,
    local_file,
    local_files,
    local_path,
)
from humanprior.reader import headings
from humanprior.reader.datasets import Dataset, Folders, ImageStore, file_names, listed_classes
from humanprior.reader.headings import is_called
from humanprior.reader.inputs import Files
from humanprior.reader.known import ClassesAndIds, Options
from humanprior.reader.layouts.answer_columns import could_hold_classes
from humanprior.reader.other_tables import read_image_paths, read_image_table, read_image_targets
from humanprior.vision.containers import Entry, is_image, list_entries
from humanprior.vision.images import checked_images, index_arrays, refuse_broken

_ROWS_FOR_ORDER = 200


@dataclass(frozen=True)
class _Listed:
    entries: list[Entry]
    # None for images that have only votes.
    labels: Array | None
    from_folders: bool = False


def _from_folder(container: Path, folder: str, may_be_flat: bool) -> _Listed:
    """List the images under `folder`, each labelled by its class folder, and warn of the rest."""
    found = {
        e: PurePosixPath(e.name).relative_to(folder).parts for e in list_entries(container, folder)
    }
    found = {e: x for e, x in found.items() if not any(p[0] == "." or p == "__MACOSX" for p in x)}
    images = {entry: parts for entry, parts in found.items() if is_image(entry.name)}
    in_classes = {entry: parts[0] for entry, parts in images.items() if parts[1:]}
    kept = in_classes or (images if may_be_flat else {})
    if not kept:
        raise InputError(
            f"{container / folder} has no images in class folders. Lay them out as "
            "<class>/<image>. Test images may lie flat if study.data.votes has their votes."
        )
    strays = Counter(
        "outside any class folder"
        if in_classes and not parts[1:]
        else PurePosixPath(entry.name).suffix.lower() or "without an ending"
        for entry, parts in found.items()
        if entry not in kept
    )
    if counts := [f"{count} {what}" for what, count in strays.items()]:
        warn("files-skipped", f"Files skipped in {container / folder}: {listing(counts)}.")
    return _Listed(list(kept), np.array([*in_classes.values()]) if in_classes else None, True)


def _entries_at(container: Path, paths: list[str], base: str, table: str) -> list[Entry]:
    """Find the images that a table names. Its paths start from `base`."""
    names = [posixpath.normpath(posixpath.join(base, path.replace("\\", "/"))) for path in paths]
    present = {entry.name: entry for entry in list_entries(container)}
    if missing := [name for name in names if name not in present]:
        raise InputError(
            f"{table} lists images that are not in {container}: {listing(missing)}. Paths are "
            "relative to the table."
        )
    return [present[name] for name in names]


def _other_order(classes: Sequence[str], labels: Array) -> dict[str, Array]:
    """Describe timm's order of the classes, if it differs, and some rows that tell the two apart.

    torchvision sorts names as text. timm ignores case, and sorts the numbers in them by value.
    """

    def natural(name: str) -> list[Any]:
        return [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", name.lower())]

    places = np.argsort(sorted(range(len(classes)), key=lambda i: natural(classes[i])))
    rows = np.flatnonzero(places[labels] != labels)
    if not len(rows):
        return {}
    rows = rows[evenly_spaced(len(rows), _ROWS_FOR_ORDER)]
    return {"other_order": places, "other_order_rows": rows, "other_order_labels": labels[rows]}


def _unseen(entries: Sequence[Entry], test: Array, train: Array) -> Array:
    """Return the rows of the test images whose pixels no training image has."""
    is_copy = np.isin(test, train)
    if is_copy.all():
        raise InputError(
            "Every test image is a copy of a training image. Give study.data.test images that the "
            "model has not seen."
        )
    if copies := [entry.name for entry in itertools.compress(entries, is_copy)]:
        warn(
            "training-copies",
            f"{len(copies):,} of {len(entries):,} test images are copies of training images, so "
            f"they are neither fitted on nor scored: {listing(copies)}.",
        )
    return np.flatnonzero(~is_copy)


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
    votes: str | list[str] | None = None
    groups: str | None = None
    white: Positive | None = None
    reading: Options = Options()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.train and posixpath.normpath(self.train) == posixpath.normpath(self.test):
            raise ValueError("train and test are the same images. Scored images must be unseen.")
        return self

    def _remote(self) -> RemoteFile | None:
        return source_at(self.archive, self.sha256) if self.archive else None

    def sources(self) -> list[RemoteFile]:
        return [remote] if (remote := self._remote()) else []

    def own_files(self, inputs: Path) -> list[str]:
        holders = file_names(None if self._remote() else self.archive, self.test, self.train)
        classes = self.classes if isinstance(self.classes, str) else None
        files = [name for name in holders if (inputs / name).is_file()]
        return file_names(files, self.votes, self.groups, classes)

    def _container(self, folders: Folders) -> tuple[Path, str]:
        """Return the folder or archive of the images, and the name that the store gives it."""
        if remote := self._remote():
            return folders.downloads / remote.name, f"downloads/{remote.name}"
        return local_path(folders.inputs, self.archive or "."), f"inputs/{self.archive or '.'}"

    def _files(self, inputs: Path) -> Files:
        votes, groups = (
            local_files(inputs, self.votes),
            self.groups and local_file(inputs, self.groups),
        )
        return Files(votes=votes, groups=groups, options=self.reading)

    def _paths_alone(self, name: str, inputs: Path, classes: Classes) -> list[str] | None:
        """Return the paths in the table of test images, unless it has labels too."""
        paths, others = read_image_paths(local_file(inputs, name.partition("::")[0]), is_image)
        paths, votes = list(dict.fromkeys(paths)), replace(self._files(inputs), groups=None)
        if not others or name == str(self.votes).partition("::")[0]:
            return paths
        if "::" in name or any(is_called(c, headings.TRUTH, headings.LABEL) for c in others):
            return None
        known = ClassesAndIds(
            self.reading, Classes.named(read_image_targets(votes, paths, classes).classes)
        )
        has_numbers = classes.names and self.groups is None
        labels = [c for c in others if has_numbers or c.is_text]
        return None if any(could_hold_classes(c, known) for c in labels) else paths

    def _list(self, split: str, container: Path, inputs: Path, classes: Classes) -> _Listed:
        """List one split, which is given as a table or as a folder."""
        name, is_voted = posixpath.normpath(getattr(self, split)), split == "test" and self.votes
        if not (inputs / name.partition("::")[0]).is_file():
            if not self.archive:
                local_path(inputs, name)
            return _from_folder(container, "" if name == "." else name, bool(is_voted))
        table, base = local_file(inputs, name), "" if self.archive else posixpath.dirname(name)
        if is_voted and (paths := self._paths_alone(name, inputs, classes)):
            return _Listed(_entries_at(container, paths, base, table), None)
        paths, labels = read_image_table(table, classes, self.reading)
        return _Listed(_entries_at(container, paths, base, table), labels)

    def _with_targets(
        self, test: _Listed, inputs: Path, classes: Classes
    ) -> tuple[_Listed, Sample | None]:
        """Read the votes and the groups. An image with neither a label nor a vote is left out."""
        if not (self.votes or self.groups):
            return test, None
        names = np.array([entry.name for entry in test.entries])
        found = read_image_targets(self._files(inputs), names.tolist(), classes)
        if found.groups is not None and (found.groups < 0).any():
            raise InputError(f"{self.groups} has no group for {listing(names[found.groups < 0])}.")
        if not self.votes:
            return test, found
        if found.votes is None:
            raise InputError(f"{self.votes} holds no vote at all. Check the file.")
        if not (is_voted := has_votes(found.votes)).all():
            fate = ", so these are left out" if test.labels is None else ""
            warn("unrated-rows", f"{self.votes} has no vote for {listing(names[~is_voted])}{fate}.")
        if test.labels is not None or is_voted.all():
            return test, found
        kept = list(itertools.compress(test.entries, is_voted))
        return replace(test, entries=kept), found.take(np.flatnonzero(is_voted))

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        """Index and check every image, and read the labels, the votes and the groups."""
        (container, place), inputs = self._container(folders), folders.inputs
        classes = listed_classes(self.classes, inputs)
        names = ["test", "train"] if self.train else ["test"]
        splits = {split: self._list(split, container, inputs, classes) for split in names}
        if container.is_dir():
            check_watched(inputs, (container / e.name for x in splits.values() for e in x.entries))
        if not classes.names:
            given = (listed.labels for listed in splits.values() if listed.labels is not None)
            classes = Classes.named(_sorted_classes({str(x) for part in given for x in part}))
        splits["test"], found = self._with_targets(splits["test"], inputs, classes)
        if found and not classes.names:
            classes = Classes.named(found.classes)
        labels, checksums, pixels = {}, {}, {}
        for split, listed in splits.items():
            if listed.labels is not None:
                meaning = "names" if listed.from_folders else self.reading.class_numbers
                cells, numbering = (
                    Coded.of(listed.labels),
                    Numbering(self.reading.first_label or 0, meaning),
                )
                labels[split] = indices_of(cells, getattr(self, split), classes, numbering)
            elif found:
                labels[split] = plurality(found.votes)
            checksums[split], pixels[split], problems = checked_images(
                container, listed.entries, self.white
            )
            refuse_broken(problems.values(), "Mend these, or move them out of the folder.")
        kept = {split: np.arange(len(listed.entries)) for split, listed in splits.items()}
        if self.train:
            kept["test"] = _unseen(splits["test"].entries, pixels["test"], pixels["train"])
        images: dict[str, Array] = {}
        for split, rows in kept.items():
            images |= index_arrays(split, [[splits[split].entries[row] for row in rows]])
            # The checksums make the store change whenever an image does.
            images[f"{split}_checksums"] = checksums[split][rows]
            labels[split] = labels[split][rows]
        images |= {"train_labels": labels["train"]} if self.train else {}
        if not self.classes and list(classes.names or ()) == sorted(classes.names or ()):
            images |= _other_order(classes.names or (), labels[names[-1]])
        sample = found.take(kept["test"]) if found else Sample(no_scores(len(kept["test"])))
        sample = replace(
            sample,
            labels=None if splits["test"].labels is None else labels["test"],
            classes=classes.names,
            ids=images["test_files"],
            # Copies of one image stay on one side of every split.
            groups=group_images(pixels["test"][kept["test"]], sample.groups),
        )
        attributes = {"containers": [place], "as_stored": False, "white": self.white}
        return sample, ImageStore(images, attributes)
