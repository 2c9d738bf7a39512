"""ImageNet-16H (Steyvers et al. 2022): votes and three models, at four levels of noise."""

from typing import Literal

import numpy as np

from humanprior.core.findings import quietly
from humanprior.data.names import Classes
from humanprior.data.parts import FittedColumns
from humanprior.data.sample import Outputs, Role, Sample, no_scores
from humanprior.data.targets import Answers
from humanprior.io.download import RemoteFile
from humanprior.reader.datasets import Folders, ImageStore, StoredScores
from humanprior.reader.inputs import Files
from humanprior.reader.known import ClassesAndIds
from humanprior.reader.own_scores import read_beside

NOISE = (80, 95, 110, 125)
MODELS = ("alexnet", "densenet161", "vgg19")
# A copy. The publisher is osf.io/2ntrf.
_HOME = "https://raw.githubusercontent.com/nooranisima/Human-AI-Collaborative-UQ/8114addb7d15619a979527ea85a1f36f209b2ed3"
_SHA256 = {
    "imagenet16H.csv": "07a162f8242f916dff06cec5af0a6c7bd2aac21b2415a39a2d45b3dc10d8fcfa",
    "models/noise110/alexnet.csv": (
        "406801cd78e98398045a6122e88a055c8916f48a263a12130d46a5ebc3160340"
    ),
    "models/noise110/densenet161.csv": (
        "52aba569755b5ca0b1d3c1f6ebc328bc572e9aeb29e3b5865f74f648b329722f"
    ),
    "models/noise110/vgg19.csv": "2b77de6641d21ced3243d73c2fd51a9cc0ff3abaa8ea7d594914f08c3f445a36",
    "models/noise125/alexnet.csv": (
        "6eadb8ccab7ccf078647b74b0f287a4cbe6e6c608446d43edf7843dde83ed73c"
    ),
    "models/noise125/densenet161.csv": (
        "b2516e3adc4479ff80e37263fc152cd52f637f11babc53aa8d97adfa8c0002af"
    ),
    "models/noise125/vgg19.csv": "e45eb467a949e367cb5407f0eeec3bc8a7f654c053baf9c6f5382073be303168",
    "models/noise80/alexnet.csv": (
        "0919e8aec3d7c5e19f2636a9734434a9b7e32b300694f8918ae28572b2bb6d71"
    ),
    "models/noise80/densenet161.csv": (
        "15df87746c87a14ed3e9522bf80d013bacaa4a05e80eacc6308bc20e14718f05"
    ),
    "models/noise80/vgg19.csv": "ac9cd889048f48878627b4ab4fc942f87f9f3b9406de3e6c94ede9a06b436222",
    "models/noise95/alexnet.csv": (
        "36675dcfa56afcffed52a1491eacd4925d4942a58213769441452720bccf6e44"
    ),
    "models/noise95/densenet161.csv": (
        "dc20e5abfce5ed5adf960ea130a681386163f4500b6c2ae5632c175688286f21"
    ),
    "models/noise95/vgg19.csv": "853161d99dda4ffcdf4ba34b2eb896509c64ce55f6e9ebc0e8ae32277a223105",
    "users/noise110/predictions.csv": (
        "9283ee9fc490a6b67fbe3e53fb0a664e499db17403f82935e8b18247e44e453e"
    ),
    "users/noise125/predictions.csv": (
        "0e99d58ea9c7e882e51b26a1343969f2dd7dd19b70debba24d04605183a89851"
    ),
    "users/noise80/predictions.csv": (
        "fb22e1312563b96e7ff14561805014e6e57f2e8d542b11cb5de5dfe6d64fdec8"
    ),
    "users/noise95/predictions.csv": (
        "46b0af0577f6e89f2a9e58ea3f06c9a162973bc66ee25cb4e13322cdd6be482d"
    ),
}


def _joined(levels: list[Sample]) -> Sample:
    """Join the noise levels into one sample, with a row for each image and level.

    An image's rows form a group, so no split parts them.
    """
    ids = np.concatenate([np.asarray(level.ids) for level in levels])
    each = [level.answers.arrays() for level in levels if level.answers]
    for index, arrays in enumerate(each):
        arrays["item"] = arrays["item"] + index * len(ids) // len(levels)
    shape = len(ids), len(levels[0].classes or ())
    answers = Answers(shape, **{key: np.concatenate([x[key] for x in each]) for key in each[0]})
    return Sample(
        no_scores(len(ids)),
        labels=np.concatenate([np.asarray(level.labels) for level in levels]),
        votes=answers.counts(),
        groups=np.unique(ids, return_inverse=True)[1],
        classes=levels[0].classes,
        answers=answers,
        severity=np.repeat(np.arange(len(levels)), len(levels[0])),
    )


class ImageNet16H(StoredScores):
    kind: Literal["imagenet16h"]

    def roles(self) -> dict[str, Role]:
        return dict.fromkeys(MODELS, "backbone")

    @property
    def has_severities(self) -> bool:
        return True

    def sources(self) -> list[RemoteFile]:
        return [
            RemoteFile(f"imagenet16h/{x}", f"{_HOME}/data/{x}", sha) for x, sha in _SHA256.items()
        ]

    def load(self, folders: Folders) -> tuple[Sample, ImageStore]:
        home, levels = folders.downloads / "imagenet16h", list[Sample]()
        logits: dict[str, list[np.ndarray]] = {model: [] for model in MODELS}
        for noise in NOISE:
            scores = {model: f"{home}/models/noise{noise}/{model}.csv" for model in MODELS}
            votes = f"{home}/users/noise{noise}/predictions.csv"
            files = Files(probs=scores[MODELS[0]], labels=f"{home}/imagenet16H.csv", votes=votes)
            with quietly():  # Four answers repeat an annotator's own, and count once.
                levels.append(
                    files.read(FittedColumns(Classes.named(levels[0].classes)) if levels else None)
                )
            for model, file in scores.items():
                logits[model].append(read_beside(levels[-1], file, "probs", ClassesAndIds()))
        outputs = {model: Outputs.of_scores(np.concatenate(x)) for model, x in logits.items()}
        return _joined(levels).with_outputs(outputs), ImageStore()
