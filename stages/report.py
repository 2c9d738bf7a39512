"""Draw the report from the stored tables."""

from pathlib import Path

from humanprior.experiments import claims
from humanprior.pipeline.bundle import find_bundle
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.project_files import STUDIES
from humanprior.pipeline.provenance import read_provenance
from humanprior.pipeline.results import read_results
from humanprior.report.render import write_report


def main() -> None:
    paths = Paths.active()
    results = read_results(paths, param("study.shift.models", list[str]))
    if paths.study in STUDIES:
        # A user's own study is no test of the paper.
        results = results.plus("theory", None)
    else:
        results = results.plus("claims", claims.ClaimTables.read(paths.artifacts("claims")))
    folder = Path("reports", paths.study)
    write_report(results, read_provenance(paths), folder, find_bundle(paths, results))


if __name__ == "__main__":
    run(main)
