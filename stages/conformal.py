"""Score conformal sets on clean images."""

from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import read_tuned
from humanprior.study.experiments import conformal


def main() -> None:
    paths, settings = Paths.active(), param("conformal", conformal.ConformalSettings)
    conformal.run(read_tuned(paths), settings).write(paths.tables("conformal"))


if __name__ == "__main__":
    run(main)
