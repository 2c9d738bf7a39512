"""Print the active study's main table and the path of its report. Not a stage."""

from pathlib import Path

from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.results import read_results
from humanprior.report.sections.evaluate import main_table_text


def main() -> None:
    paths = Paths.active()
    print(main_table_text(read_results(paths)))
    print(f"\nReport: {Path('reports', paths.study, 'index.html').absolute()}")


if __name__ == "__main__":
    run(main)
