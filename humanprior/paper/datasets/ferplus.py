"""FER+ (Barsoum et al. 2016): ten votes on each face's emotion, and two VGG-13s' logits."""

from typing import Literal

import numpy as np

from humanprior.core.errors import InputError
from humanprior.data.checks import check_votes
from humanprior.data.sample import Outputs, Role, Sample, no_scores
from humanprior.io.download import RemoteFile
from humanprior.reader.datasets import Folders, ImageStore, StoredScores

NAMES = ("neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt")
_VOTES = RemoteFile(
    "ferplus/FER2013Test/label.csv",
    "https://raw.githubusercontent.com/microsoft/FERPlus/ae2128abf776409c93e50cf7c9d87180673314e6/data/FER2013Test/label.csv",
    "425142295cc23872651271be9f45a99dac11af426f948d1b60967c8845b7bdf2",
)
_LOGITS_HOME = "https://raw.githubusercontent.com/vinnylg/FERPlus/30845d1b4d253759b8a4d3f770bc351bf881c4f4/data/tests"
_LOGITS = {
    "vgg13-majority": RemoteFile(
        "ferplus/VGG13_majority/test_80.npz",
        f"{_LOGITS_HOME}/VGG13_majority/test_80.npz",
        "e3444fdbd5ddd2da14cc402faaa281127a221a94c6bef4147aa52f2916ba579f",
    ),
    "vgg13-crossentropy": RemoteFile(
        "ferplus/VGG13_crossentropy/test_98.npz",
        f"{_LOGITS_HOME}/VGG13_crossentropy/test_98.npz",
        "2e8ec75a7d85aebf2cdceef3125e7b5c9aff5712e563b04b4fda2f4e9bc964eb",
    ),
}


def _scored_rows(counts: np.ndarray) -> np.ndarray:
    """Mark the faces that have logits: those where most people, lone votes aside, agree."""
    kept = np.where(counts > 1, counts, 0)
    return (kept.argmax(axis=1) < len(NAMES)) & (2 * kept.max(axis=1) > kept.sum(axis=1))


class FerPlus(StoredScores):
    kind: Literal["ferplus"]

    def roles(self) -> dict[str, Role]:
        return dict.fromkeys(_LOGITS, "backbone")

    def sources(self) -> list[RemoteFile]:
        return [_VOTES, *_LOGITS.values()]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        path = folders.downloads / _VOTES.name
        # After the name and the box: the eight emotions, "unknown" and "not a face".
        counts = np.loadtxt(path, delimiter=",", quotechar='"', usecols=range(2, 12), ndmin=2)
        votes, outputs = counts[_scored_rows(counts), : len(NAMES)], {}
        for model, source in _LOGITS.items():
            with np.load(folders.downloads / source.name) as arrays:
                outputs[model] = Outputs.of_scores(arrays["y_pred"])
                majority = arrays["y_true"].argmax(axis=1)
            if not np.array_equal(majority, votes.argmax(axis=1)):
                raise InputError(
                    f"The rows of {source.name} are not those of {_VOTES.name}. Check study.pins."
                )
        found = Sample(no_scores(len(votes)), votes=check_votes(votes, len(NAMES)), classes=NAMES)
        return found.with_outputs(outputs), ImageStore()
