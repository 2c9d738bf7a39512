"""auto beside the obvious methods on few rows, with each public set of votes and stored scores."""

from collections.abc import Iterator

import numpy as np

from benchmarks.common import Result, loaded
from humanprior.calibrators.registry import make_calibrator
from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Sample
from humanprior.paper.datasets.chaosnli import ChaosNli
from humanprior.paper.datasets.ferplus import FerPlus
from humanprior.paper.datasets.imagenet16h import ImageNet16H
from humanprior.reader.datasets import StoredScores

SETS = {
    "ImageNet-16H": ImageNet16H(kind="imagenet16h"),
    "FER+": FerPlus(kind="ferplus"),
    "ChaosNLI": ChaosNli(kind="chaosnli"),
}
RIVALS = ("constant", "temperature", "bcts", "dirichlet")
ROWS = (50, 100, 300, 1000)
SEEDS = range(5)


def samples_of(dataset: StoredScores) -> Iterator[tuple[str, Sample]]:
    found = loaded(dataset)
    for model, own in found.outputs.items():
        yield model, make_sample(own.logits, found.labels, votes=found.votes, groups=found.groups)


def _losses(sample: Sample, rows: int, seed: int) -> list[float]:
    """Return the NLL of auto and of each rival, on the items that the fit did not see."""
    groups = np.arange(len(sample)) if sample.groups is None else sample.groups
    order = np.argsort(np.random.default_rng(seed).permutation(groups.max() + 1)[groups])
    seen = sample.take(order[:rows])
    scored = sample.take(np.flatnonzero(~np.isin(groups, groups[order[:rows]])))
    fits = (make_calibrator(method).fit_trial(seen) for method in ("auto", *RIVALS))
    return [-fit.score(scored.logits, votes=scored.votes) for fit in fits]


def auto_on_few_rows() -> Iterator[Result]:
    for name, dataset in SETS.items():
        for model, sample in samples_of(dataset):
            means = [np.mean([_losses(sample, n, seed) for seed in SEEDS], axis=0) for n in ROWS]
            yield Result(
                f"auto on 50, 100, 300 and 1,000 rows of {name}, {model}",
                "NLL ratios of " + ", ".join(f"{m[0] / m[1:].min():.3f}" for m in means),
                "The best of " + ", ".join(RIVALS),
            )
