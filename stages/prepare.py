"""Store the images or the given scores, and the labels, votes and class names, as Zarr."""

from humanprior.io.store import write_store
from humanprior.paper.datasets.sources import AnyDataset
from humanprior.pipeline.inputs import write_scores
from humanprior.pipeline.params import Paths, param, run
from humanprior.reader.datasets import Dataset, Folders


def main() -> None:
    paths = Paths.active()
    dataset: Dataset = param("study.data", AnyDataset)
    prepared = dataset.load(Folders(paths.data("downloads"), paths.inputs))
    images, targets = prepared.stores()
    write_store(paths.data("images.zarr"), "images", images, prepared.image_attributes)
    marks = {"has_labels": prepared.has_labels, "simulated_votes": prepared.simulated_votes}
    write_store(paths.data("targets.zarr"), "targets", targets, marks)
    write_scores(paths, prepared.scores)


if __name__ == "__main__":
    run(main)
