"""Run the `consensus` experiment. Released projects know its stage by this name."""

from humanprior.io.atomic import write_text
from humanprior.pipeline.experiments import run_experiment
from humanprior.pipeline.params import Paths, run


def main() -> None:
    run_experiment("consensus")
    # With this list the folder is never empty, which DVC would warn about.
    write_text(Paths.active().artifacts("tables", "experiments", "names.txt"), "consensus\n")


if __name__ == "__main__":
    run(main)
