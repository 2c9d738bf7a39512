"""Store the held-out rows as a sample, and their images apart from it."""

import numpy as np

from humanprior.core.findings import noting
from humanprior.io.samples import write_sample
from humanprior.io.store import write_store
from humanprior.paper.datasets.sources import AnyDataset
from humanprior.pipeline.inputs import record_inputs
from humanprior.pipeline.params import Paths, param, run
from humanprior.reader.datasets import Dataset, Folders


def main() -> None:
    paths = Paths.active()
    dataset: Dataset = param("study.data", AnyDataset)
    with noting() as findings:
        sample, images = dataset.load(Folders(paths.data("downloads"), paths.inputs))
    # Models get a text for each output, as CLIP needs.
    prompts = {"prompts": np.array(sample.class_names)} if images.arrays else {}
    write_store(paths.data("images.zarr"), "images", images.arrays | prompts, images.attributes)
    write_sample(paths.data("sample.zarr"), sample.with_findings(findings))
    record_inputs(paths, dataset, images)


if __name__ == "__main__":
    run(main)
