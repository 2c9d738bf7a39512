"""Give a verdict on each of the paper's claims."""

from humanprior.experiments.claims import claims
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.results import read_results


def main() -> None:
    paths = Paths.active()
    tables = read_results(paths, param("study.shift.models", list[str]))
    write_tables(paths.artifacts("claims"), claims(tables))


if __name__ == "__main__":
    run(main)
