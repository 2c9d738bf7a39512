"""Score conformal sets on clean images."""

from humanprior.pipeline.experiments import run_experiment
from humanprior.pipeline.params import run


def main() -> None:
    run_experiment("conformal")


if __name__ == "__main__":
    run(main)
