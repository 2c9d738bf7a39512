"""Sweeps and ablations."""

from humanprior.io.atomic import write_text
from humanprior.metrics.scores import SUFFIX
from humanprior.paper import sweeps
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.questions import for_each_question
from humanprior.pipeline.stored import read_tuned


@for_each_question()
def main(paths: Paths) -> None:
    tuned = read_tuned(paths)
    tables = sweeps.run(tuned, param("sweeps", sweeps.SweepSettings))
    tables.write(paths.tables("sweeps"))
    loss = tables.hpc_by_alpha["nll" + SUFFIX[tuned.study.target]]
    write_text(paths.file("alpha.csv"), loss.rename("target_nll").to_csv())


if __name__ == "__main__":
    run(main)
