"""Score every calibrator."""

from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.stored import read_tuned
from humanprior.study.experiments import evaluate


def main() -> None:
    paths = Paths.active()
    evaluate.run(read_tuned(paths)).write(paths.tables("evaluate"))


if __name__ == "__main__":
    run(main)
