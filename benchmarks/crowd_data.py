"""Real crowds with true labels, as the long tables that `humanprior.consensus` takes."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

import humanprior
from benchmarks.common import downloader, loaded
from humanprior.core.findings import quietly
from humanprior.core.probe import ProbeLogits, fit_probe
from humanprior.core.types import Array
from humanprior.io.download import RemoteFile
from humanprior.io.samples import read_sample
from humanprior.paper.datasets.imagenet16h import MODELS, ImageNet16H
from humanprior.pipeline.params import Paths

# The collection of Li, Rubinstein and Cohn 2019.
_HOME = "https://raw.githubusercontent.com/yuan-li/truth-inference-at-scale/"
_HOME += "621789b2d57324d3559dc973b2613d2296d73f55/data"
# By folder, the hashes of label.csv and truth.csv.
_SHA256 = {
    "active-crowd-toolkit/CF": (
        "b0f98ddc9afefffcaf9670f591a3441b1bfc3eab70f8e4c35746310962920f06",
        "8d8f1b773b310fa91e550658ef88baedc4c522ccd395a1ffa9c185327b88080f",
    ),
    "active-crowd-toolkit/CF_amt": (
        "6b016e49c6a166960f83ec246350ad2fbb34229348e85db84809477f49f15c5a",
        "b6fb9e58d0f026751ad33a57c3dea28389c2b957b77271bb127380f5f0935b8b",
    ),
    "active-crowd-toolkit/SP": (
        "f7925ededbb2586bb8c787d29d0dc0fc28103daee5d436e683b42d555780e467",
        "26546f7031104001c4aa134268fe0a5df74e35b5ca7e7b7e56967849024e3ab3",
    ),
    "active-crowd-toolkit/ZenCrowd_all": (
        "2ff13aee821c35744ee94e11b5b0fb127ea33689b5fe35f3603caaecc6aaa289",
        "c9369759a8085f7b228277c4c067cfe35a7ceaf3a90ed524c3def878ede3c5c1",
    ),
    "active-crowd-toolkit/ZenCrowd_in": (
        "bf5e8d2360cda1982fd4fbe70f489d61cfde4357b37f0945037eeb6f2340e47e",
        "584cc8c1f25e2aaed9d6affe656c2022109072785fcd2f6693993af3efa5974b",
    ),
    "active-crowd-toolkit/ZenCrowd_us": (
        "0cac72c5ef33ec97f542630aa4131bd674973b0fd0dba857a7d0c20348df51ef",
        "545c2e0c9cd7fb91b9292584bd8bd73cbf1b25d2c48325e379dbf54eee87829e",
    ),
    "SpectralMethodsMeetEM/bluebird": (
        "e9362c5b1af0dbace899acf1dd8c597dbdf25350285776bea0cf5255bc7bdfa3",
        "6ee30f25a19156cbb2741a8990ccae3bc1d0b60f17c3d560936d442a630d83e8",
    ),
    "crowd_truth_inference/d_jn-product": (
        "525098daa3d9aa4919160ecef7daaf65a42d2b92c01ffbb5b5ff17b63110b366",
        "cd86cc6574fa1693520085eb4b4919e6676afbdffbf53b708edadeeb0150d2f6",
    ),
    "SpectralMethodsMeetEM/dog": (
        "c240c0efc442e4936b35f28424d66fb04e687c0f29b254af94c26e15a71aa820",
        "b299494a7aba3cf5abcd3b0e002f6e899f3e1f1d864a26703325db355555cb76",
    ),
    "SpectralMethodsMeetEM/web": (
        "90b6e66284288079fab48593c61fb7949f964d007fce077b13d21d0b7ab43211",
        "1b215fe642b88107fc07c0f4b9169b70e178f3a65f76926ea1fbeb86fd688c4d",
    ),
}


@dataclass(frozen=True)
class Case:
    """A crowd's answers, the true classes (-1 where unknown) and perhaps a model's logits.

    `votes` has the columns `item`, `label` and, if people are named, `annotator`. Items and
    classes are numbered from 0, and the answers are sorted by item.
    """

    name: str
    votes: pd.DataFrame
    truth: Array
    n_classes: int
    logits: Array | None = None

    def first(self, counts: Array | int) -> Self:
        """Keep each item's first answers: this many of each, or a number for each item."""
        wanted = np.broadcast_to(counts, len(self.truth))[self.votes["item"]]
        return replace(self, votes=self.votes[self.votes.groupby("item").cumcount() < wanted])

    def counts(self) -> Array:
        counts = np.zeros((len(self.truth), self.n_classes))
        np.add.at(counts, (self.votes["item"], self.votes["label"]), 1)
        return counts

    def consensus(self, **more: Any) -> humanprior.Consensus:
        with quietly():
            return humanprior.consensus(self.logits, self.votes, **more)

    def in_order(self, by_class: pd.DataFrame) -> Array:
        """Turn a table of items by classes, in any order, into an array in ours."""
        numbered = by_class.rename(index=int, columns=int).loc[np.arange(len(self.truth))]
        return numbered.reindex(columns=range(self.n_classes), fill_value=0).to_numpy(float)

    def ours(self, **more: Any) -> Array:
        return self.in_order(self.consensus(**more).class_probs)

    def accuracy(self, scores: Array) -> float:
        """Give the share right among items with a true label. A tie counts as a fair draw."""
        rows = np.flatnonzero(self.truth >= 0)
        tied = scores[rows] == scores[rows].max(axis=1, keepdims=True)
        return float(np.mean(tied[np.arange(len(rows)), self.truth[rows]] / tied.sum(axis=1)))

    def confidence(self, probs: Array) -> float:
        """Give the mean probability of the chosen class, on the items that `accuracy` scores."""
        return float(probs[self.truth >= 0].max(axis=1).mean())


def _public_crowd(folder: str) -> Case:
    name = folder.partition("/")[2]
    votes, truth = (
        pd.read_csv(
            downloader().fetch(RemoteFile(f"crowds/{name}/{x}", f"{_HOME}/{folder}/{x}", sha256))
        )
        for x, sha256 in zip(("label.csv", "truth.csv"), _SHA256[folder], strict=True)
    )
    # The published figures also drop rows that repeat exactly.
    votes = votes.drop_duplicates().rename(columns={"worker": "annotator"})
    votes["item"], items = pd.factorize(votes["item"], sort=True)
    known = truth.set_index("item")["truth"].reindex(items, fill_value=-1).to_numpy()
    votes = votes.sort_values("item", kind="stable", ignore_index=True)
    return Case(name, votes, known, 1 + int(max(votes["label"].max(), known.max())))


@functools.cache
def public_crowds() -> list[Case]:
    return [_public_crowd(folder) for folder in sorted(_SHA256, key=lambda x: x.split("/")[1])]


def shuffled(votes: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Put each item's answers in a random order, so that its first few are a fair draw."""
    order = np.random.default_rng(seed).permutation(len(votes))
    return votes.iloc[order].sort_values("item", kind="stable", ignore_index=True)


def single_answers(counts: Array) -> pd.DataFrame:
    item, label = np.divmod(
        np.arange(counts.size).repeat(counts.astype(int).ravel()), len(counts.T)
    )
    return pd.DataFrame({"item": item, "label": label})


@functools.cache
def imagenet16h() -> list[Case]:
    """Give a case for each published model. It needs downloads, and no study."""
    found: Any = loaded(ImageNet16H(kind="imagenet16h"))
    columns = {name: getattr(found.answers, name) for name in ("item", "annotator", "label")}
    votes = shuffled(pd.DataFrame(columns))
    return [
        Case(f"ImageNet-16H, {model}", votes, found.labels, 16, found.outputs[model].logits)
        for model in MODELS
    ]


@functools.cache
def cifar() -> list[Case]:
    """Give CIFAR-10H, then CIFAR-10N with two probes. It needs the cifar10 study's outputs."""
    study: Any = read_sample(Paths("cifar10").sample)
    resnet, dino = study.outputs["resnet56"], study.outputs["dinov2-small"]
    votes, labels = shuffled(single_answers(study.votes.toarray())), study.labels
    found = [Case("CIFAR-10H, resnet56", votes, labels, 10, resnet.logits)]

    # CIFAR-10N's answers are on training images, so these probes learn from test images.
    train, test = dino.train_features[:], dino.features[:]
    votes = shuffled(single_answers(study.train_votes[: len(train)]))
    truth = study.train_vote_labels[: len(train)]
    for rows in (50, 2000):
        logits = ProbeLogits(train, fit_probe(test[:rows], labels[:rows]))[:]
        found.append(
            Case(f"CIFAR-10N, a probe fitted on {rows:,} images", votes, truth, 10, logits)
        )
    return found
