"""Extract one backbone's outputs on every corrupted set, loading it once."""

from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.shifted_outputs import write_shifted_outputs


def main(name: str) -> None:
    write_shifted_outputs(Paths.active(), name)


if __name__ == "__main__":
    run(main)
