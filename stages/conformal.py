"""Score conformal sets on clean images."""

from humanprior.experiments.conformal import conformal
from humanprior.experiments.specs import Conformal
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import read_tuned


def main() -> None:
    paths = Paths.active()
    tables = conformal(read_tuned(paths), param("conformal", Conformal))
    write_tables(paths.artifacts("tables", "conformal"), tables)


if __name__ == "__main__":
    run(main)
