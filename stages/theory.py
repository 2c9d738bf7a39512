"""Check the paper's bounds and lemmas."""

from humanprior.pipeline.experiments import run_experiment
from humanprior.pipeline.params import run


def main() -> None:
    run_experiment("theory")


if __name__ == "__main__":
    run(main)
