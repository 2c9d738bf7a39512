"""Check the paper's bounds and lemmas."""

from humanprior.experiments.specs import Theory
from humanprior.experiments.theory import theory
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import read_tuned


def main() -> None:
    paths = Paths.active()
    tables = theory(read_tuned(paths), param("theory", Theory))
    write_tables(paths.artifacts("tables", "theory"), tables)


if __name__ == "__main__":
    run(main)
