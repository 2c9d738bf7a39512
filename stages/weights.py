"""Train one model, or download its weights and check that they load strictly."""

from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, leave_empty, run


def main(name: str) -> None:
    paths = Paths.active()
    if has_images(paths):
        # Stored scores need no torch.
        from humanprior.pipeline.weights import write_weights

        write_weights(paths, name)
    else:
        leave_empty(paths.data("weights", name))


if __name__ == "__main__":
    run(main)
