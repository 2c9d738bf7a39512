"""Extract one model's logits and features."""

from humanprior.pipeline.outputs import write_outputs
from humanprior.pipeline.params import Paths, run


def main(name: str) -> None:
    write_outputs(Paths.active(), name)


if __name__ == "__main__":
    run(main)
