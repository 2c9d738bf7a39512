"""Single items: where hpc helps most, a typical one of each class, and where it hurts most."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from humanprior.core.blocks import evenly_spaced
from humanprior.metrics.evaluation import log_probs, score_sample
from humanprior.metrics.scores import SUFFIX
from humanprior.study.experiments.base import ResultTables
from humanprior.study.keys import (
    HPC,
)
from humanprior.study.tuning import Tuned

_EXTREMES, _CLASSES, _BARS = 5, 10, 3


@dataclass(frozen=True)
class ExampleTables(ResultTables):
    """Only the pipeline has the images, so it adds the thumbnails."""

    examples: pd.DataFrame
    thumbnails: pd.DataFrame | None = None


def run(tuned: Tuned) -> ExampleTables:
    study = tuned.study
    scored, hpc = study.parts(study.first_seed)[1], tuned.calibrators(study.first_seed)[HPC]
    before, after = (
        score_sample(scored, c).rows["nll" + SUFFIX[study.target]] for c in (None, hpc)
    )
    gains, answers = before - after, scored.true_classes()
    order = np.argsort(-gains, kind="stable")[: np.count_nonzero(~np.isnan(gains))]
    present = np.unique(answers[order])
    members = (order[answers[order] == c] for c in present[evenly_spaced(len(present), _CLASSES)])
    chosen = {
        "gains": order[:_EXTREMES],
        "classes": np.array([rows[len(rows) // 2] for rows in members]),
        "failures": order[::-1][:_EXTREMES],
    }
    bars = []
    for kind, rows in chosen.items():
        items = scored.take(rows)
        shares = {"model": np.exp(log_probs(items, None)), "hpc": np.exp(log_probs(items, hpc))}
        shares["target"] = items.distribution(study.target).toarray()
        for i, row in enumerate(rows):
            place = study.splits[study.first_seed].scored[row]
            item = {
                "kind": kind,
                "row": place,
                "id": f"row {place}" if study.whole.ids is None else str(study.whole.ids[place]),
                "gain": gains[row],
                "true_class": study.classes[answers[row]],
            }
            for c in np.argsort(-sum(values[i] for values in shares.values()), kind="stable")[
                :_BARS
            ]:
                bars.append(
                    item
                    | {"class": study.classes[c]}
                    | {name: values[i, c] for name, values in shares.items()}
                )
    return ExampleTables(pd.DataFrame(bars))
