"""Store the images, labels, votes and class names as Zarr."""

from humanprior.io.store import write_store
from humanprior.pipeline.params import Paths, param, run
from humanprior.vision.datasets.base import Dataset, Folders
from humanprior.vision.datasets.kinds import AnyDataset


def main() -> None:
    paths = Paths.active()
    dataset: Dataset = param("study.data", AnyDataset)
    prepared = dataset.load(Folders(paths.data("downloads"), paths.inputs))
    images, targets = prepared.stores()
    write_store(paths.data("images.zarr"), "images", images, prepared.image_attributes)
    write_store(paths.data("targets.zarr"), "targets", targets)


if __name__ == "__main__":
    run(main)
