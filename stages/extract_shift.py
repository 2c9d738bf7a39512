"""Extract one backbone's outputs on every corrupted set, loading it once."""

from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, leave_empty, run


def main(name: str) -> None:
    paths = Paths.active()
    if has_images(paths):
        # Stored scores need no torch.
        from humanprior.pipeline.extraction import write_shifted_outputs

        write_shifted_outputs(paths, name)
    else:
        leave_empty(paths.artifacts("shifted", f"{name}.zarr"))


if __name__ == "__main__":
    run(main)
