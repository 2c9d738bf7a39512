"""Train one model, or download its weights and check that they load strictly."""

from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.weights import write_weights


def main(name: str) -> None:
    write_weights(Paths.active(), name)


if __name__ == "__main__":
    run(main)
