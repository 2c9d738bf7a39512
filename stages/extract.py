"""Extract one model's logits and features."""

from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, leave_empty, run


def main(name: str) -> None:
    paths = Paths.active()
    if has_images(paths):
        # Stored scores need no torch.
        from humanprior.pipeline.extraction import write_outputs

        write_outputs(paths, name)
    else:
        leave_empty(paths.outputs(name))


if __name__ == "__main__":
    run(main)
