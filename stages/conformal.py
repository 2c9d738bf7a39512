"""Score conformal sets on clean images."""

from humanprior.experiments import conformal
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import read_tuned


def main() -> None:
    paths = Paths.active()
    result = conformal.run(read_tuned(paths), param("conformal", conformal.ConformalSettings))
    result.write(paths.artifacts("tables", "conformal"))


if __name__ == "__main__":
    run(main)
