"""Draw the report from the stored tables."""

from pathlib import Path

from humanprior.experiments import claims
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.provenance import read_provenance
from humanprior.pipeline.results import read_results
from humanprior.report.render import write_report


def main() -> None:
    paths = Paths.active()
    results = read_results(paths, param("study.shift.models", list[str]))
    results = results.plus("claims", claims.Result.read(paths.artifacts("claims")))
    write_report(results, read_provenance(paths), Path("reports", paths.study))


if __name__ == "__main__":
    run(main)
