"""Download and verify the data set's files."""

import json

from humanprior.io.atomic import replacing
from humanprior.paper.datasets.sources import AnyDataset
from humanprior.pipeline.inputs import downloader
from humanprior.pipeline.params import Paths, param, run
from humanprior.reader.datasets import Dataset


def main() -> None:
    dataset: Dataset = param("study.data", AnyDataset)
    with replacing(Paths.active().data("downloads")) as draft:
        draft.mkdir()
        records = downloader().fetch_into(dataset.sources(), draft)
        (draft / "sources.json").write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    run(main)
