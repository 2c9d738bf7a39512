"""Measure what votes buy, for labels and for a calibrator."""

from humanprior.pipeline.params import Paths, leave_empty, param, run
from humanprior.pipeline.stored import read_tuned
from humanprior.study.experiments import consensus


def main() -> None:
    paths, settings = Paths.active(), param("consensus", consensus.ConsensusSettings)
    if tables := consensus.run(read_tuned(paths), settings):
        tables.write(paths.tables("consensus"))
    else:
        leave_empty(paths.tables("consensus"))


if __name__ == "__main__":
    run(main)
