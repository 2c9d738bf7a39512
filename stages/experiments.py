"""Run every registered experiment that has no stage of its own."""

from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.shared_stage import run_experiments


def main() -> None:
    run_experiments(Paths.active())


if __name__ == "__main__":
    run(main)
