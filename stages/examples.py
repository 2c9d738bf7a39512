"""Pick example items, and keep a thumbnail of each."""

from dataclasses import replace

from humanprior.experiments import examples
from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.stored import read_tuned
from humanprior.pipeline.thumbnails import thumbnails
from humanprior.vision.images import has_split


def main() -> None:
    paths = Paths.active()
    result = examples.run(read_tuned(paths))
    if has_split(paths.data("images.zarr"), "test"):
        result = replace(result, thumbnails=thumbnails(paths, result.examples["row"]))
    result.write(paths.artifacts("tables", "examples"))


if __name__ == "__main__":
    run(main)
