"""Check the paper's bounds and lemmas."""

from humanprior.experiments import theory
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import read_tuned


def main() -> None:
    paths = Paths.active()
    result = theory.run(read_tuned(paths), param("theory", theory.TheorySettings))
    result.write(paths.artifacts("tables", "theory"))


if __name__ == "__main__":
    run(main)
