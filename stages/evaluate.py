"""Score every calibrator and its conformal sets, pick examples, and measure what votes buy.

These are one stage, since starting a stage costs a small study more than their work does.
"""

import io
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, leave_empty, param, run
from humanprior.pipeline.questions import for_each_question
from humanprior.pipeline.stored import read_tuned
from humanprior.study.experiments import conformal, consensus, evaluate, examples
from humanprior.vision.images import open_split


def thumbnails(paths: Paths, rows: Iterable[int]) -> pd.DataFrame:
    images, found = open_split(paths.data("images.zarr"), "test", paths.inputs), []
    for row in sorted(set(rows)):
        image = images.open(slice(row, row + 1))[0]()
        image.thumbnail((160, 160))
        image.save(encoded := io.BytesIO(), "PNG")
        found.append((row, encoded.getvalue()))
    return pd.DataFrame(found, columns=["row", "png"])


@for_each_question()
def main(paths: Paths) -> None:
    tuned = read_tuned(paths)
    evaluate.run(tuned).write(paths.tables("evaluate"))
    sets = conformal.run(tuned, param("conformal", conformal.ConformalSettings))
    sets.write(paths.tables("conformal"))
    chosen = examples.run(tuned)
    if has_images(paths):
        chosen = replace(chosen, thumbnails=thumbnails(paths, chosen.examples["row"]))
    chosen.write(paths.tables("examples"))
    if budgets := consensus.run(tuned, param("consensus", consensus.ConsensusSettings)):
        budgets.write(paths.tables("consensus"))
    else:
        leave_empty(paths.tables("consensus"))


if __name__ == "__main__":
    run(main)
