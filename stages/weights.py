"""Train one model, or download its weights and check that they load strictly."""

from humanprior.pipeline.inputs import is_stored, write_no_weights
from humanprior.pipeline.params import Paths, run


def main(name: str) -> None:
    paths = Paths.active()
    if is_stored(paths, name):
        write_no_weights(paths, name)
    else:
        from humanprior.pipeline.weights import write_weights  # Stored scores need no torch.

        write_weights(paths, name)


if __name__ == "__main__":
    run(main)
