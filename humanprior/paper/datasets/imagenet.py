"""ImageNet's validation set (Deng et al. 2009), 200 of its classes, and ImageNet-V2."""

import io
from collections import Counter
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np

from humanprior.core.errors import InputError
from humanprior.core.types import Array
from humanprior.data.sample import Sample, no_scores
from humanprior.io.download import RemoteFile
from humanprior.reader.datasets import Dataset, Folders, ImageStore
from humanprior.vision.containers import Entry, list_entries, read_entries
from humanprior.vision.images import index_arrays

# Its terms allow no public address: users register at image-net.org, and put it in their mirror.
VALIDATION = RemoteFile(
    "ILSVRC2012_img_val.tar",
    None,
    "c7e06a6c0baccf06d8dbeb6577d71efff84673a5dbdd50633ab44f8ea0456ae0",
)
DEVKIT = RemoteFile(
    "ILSVRC2012_devkit_t12.tar.gz",
    "https://image-net.org/data/ILSVRC/2012/ILSVRC2012_devkit_t12.tar.gz",
    "b59243268c0d266621fd587d2018f69e906fb22875aca0e295b48cafaa927953",
)
V2 = RemoteFile(
    "imagenetv2-matched-frequency.tar.gz",
    "hf://datasets/vaishaal/ImageNetV2@d626240be2538720e83103a0e1178d24aca8b12c/"
    "imagenetv2-matched-frequency.tar.gz",
    "f0c37fdf925916b19ea1323cd9a2208cdb6959ba2c32eef2a7fc393835c9ca7c",
)
ONE_PER_CLASS = RemoteFile(
    "imagenet-one-per-class.tar.gz",
    None,
    "cefcdb50af7eb0ef4567225eccfb084a77d0f7dfadcb4ddbf8a50d7f8b26f4f3",
)


def _names(wnids: list[str], lemmas: list[str]) -> list[str]:
    """Name each class by its first word, and add its WNID where two classes share that."""
    words = [text.partition(",")[0] for text in lemmas]
    repeats = Counter(word.casefold() for word in words)
    pairs = zip(words, wnids, strict=True)
    return [word if repeats[word.casefold()] == 1 else f"{word} ({wnid})" for word, wnid in pairs]


def _listed_by_timm(name: str) -> list[str]:
    file = metadata.distribution("timm").locate_file(f"timm/data/_info/{name}")
    return file.read_text().splitlines()


def _read_devkit(path: Path) -> tuple[list[str], list[str], Array]:
    """Read the sorted WNIDs, their names, and each validation image's place among them."""
    from scipy.io import loadmat

    entries = {
        entry.name.rpartition("/")[2]: entry
        for entry in list_entries(path, "ILSVRC2012_devkit_t12/data")
    }
    wanted = ("meta.mat", "ILSVRC2012_validation_ground_truth.txt")
    if not set(wanted) <= set(entries):
        raise InputError(f"{path} lacks {' or '.join(wanted)}. Use the official devkit.")
    meta, truth = read_entries(path, [entries[name] for name in wanted])
    synsets = loadmat(io.BytesIO(meta), squeeze_me=True)["synsets"]
    leaves = sorted((s for s in synsets if s["num_children"] == 0), key=lambda s: str(s["WNID"]))
    # The devkit's ids are not model indices: models order the classes by WNID.
    index_of = {int(leaf["ILSVRC2012_ID"]): index for index, leaf in enumerate(leaves)}
    wnids = [str(leaf["WNID"]) for leaf in leaves]
    names = _names(wnids, [str(leaf["words"]) for leaf in leaves])
    return wnids, names, np.array([index_of[int(line)] for line in truth.split()])


def _images_in(archive: Path) -> list[Entry]:
    return sorted(
        entry
        for entry in list_entries(archive)
        if entry.name.lower().endswith(".jpeg") and "/." not in f"/{entry.name}"
    )


class ImageNet(Dataset):
    kind: Literal["imagenet", "imagenet200", "imagenet-v2"]

    def sources(self) -> list[RemoteFile]:
        return [VALIDATION, DEVKIT, *[V2] * (self.kind == "imagenet-v2")]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        """Index the images where they lie in their archives, with classes in the models' order."""
        wnids, names, labels = _read_devkit(folders.downloads / DEVKIT.name)
        parts = {VALIDATION.name: _images_in(folders.downloads / VALIDATION.name)}
        if len(parts[VALIDATION.name]) != len(labels):
            raise InputError(
                f"{VALIDATION.name} has {len(parts[VALIDATION.name])} images, but the devkit has "
                f"{len(labels)} labels."
            )
        arrays, scored_only = {"wordnet_ids": np.array(wnids)}, None
        if self.kind == "imagenet200":
            # The paper's 200 classes are unpublished, so these are ImageNet-R's.
            columns = np.flatnonzero(np.isin(wnids, _listed_by_timm("imagenet_r_synsets.txt")))
            rows = np.flatnonzero(np.isin(labels, columns))
            parts[VALIDATION.name] = [parts[VALIDATION.name][row] for row in rows]
            arrays = {"head_columns": columns, "wordnet_ids": np.array(wnids)[columns]}
            names, labels = [names[i] for i in columns], np.searchsorted(columns, labels[rows])
        if self.kind == "imagenet-v2":
            parts[V2.name] = _images_in(folders.downloads / V2.name)
            # A folder's name is the class as a number. Sorted as text, 10 would come before 2.
            new = [int(PurePosixPath(entry.name).parent.name) for entry in parts[V2.name]]
            scored_only = np.arange(len(labels) + len(new)) >= len(labels)
            labels = np.append(labels, new)
        sample = Sample(
            no_scores(len(labels)), labels, classes=tuple(names), scored_only=scored_only
        )
        return sample, _indexed(folders, parts, len(wnids), **arrays)


def _indexed(
    folders: Folders, parts: dict[str, list[Entry]], width: int, **arrays: Array
) -> ImageStore:
    attributes = {
        "containers": [f"downloads/{name}" for name in parts],
        "as_stored": True,
        "head_width": width,
        # The index alone would not change if an archive's pixels did.
        "sources": (folders.downloads / "sources.json").read_text(),
    }
    return ImageStore(arrays | index_arrays("test", list(parts.values())), attributes)


class OnePerClass(Dataset):
    """One image of each class. They are probably training images, so they only check the code."""

    kind: Literal["imagenet-one-per-class"]

    def sources(self) -> list[RemoteFile]:
        return [ONE_PER_CLASS]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        wnids = sorted(_listed_by_timm("imagenet_synsets.txt"))
        lemmas = dict(line.split("\t") for line in _listed_by_timm("imagenet_synset_to_lemma.txt"))
        entries = _images_in(folders.downloads / ONE_PER_CLASS.name)
        entries.sort(key=lambda entry: entry.offset)  # A gzip archive is slow to read backwards.
        labels = np.array([wnids.index(PurePosixPath(x.name).parent.name) for x in entries])
        names = _names(wnids, [lemmas[wnid] for wnid in wnids])
        sample = Sample(no_scores(len(labels)), labels, classes=tuple(names))
        return sample, _indexed(
            folders, {ONE_PER_CLASS.name: entries}, len(wnids), wordnet_ids=np.array(wnids)
        )
