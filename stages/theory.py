"""Check the paper's bounds and lemmas."""

from humanprior.paper import theory
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.questions import for_each_question
from humanprior.pipeline.stored import read_tuned


@for_each_question()
def main(paths: Paths) -> None:
    settings = param("theory", theory.TheorySettings)
    theory.run(read_tuned(paths), settings).write(paths.tables("theory"))


if __name__ == "__main__":
    run(main)
