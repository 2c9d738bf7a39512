"""Repeat what the report stage printed, for a `make run` that skipped it. Not a stage."""

from humanprior.pipeline.experiments import as_shipped, read_results
from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.summary import print_summary


def main() -> None:
    paths = Paths.active()
    print_summary(paths, as_shipped(paths, read_results(paths)))


if __name__ == "__main__":
    run(main)
