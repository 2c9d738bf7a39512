"""Download or train one model's weights, and check that they load strictly."""

from pathlib import Path

from humanprior.core.atomic import replacing
from humanprior.errors import InputError
from humanprior.io.download import sha256_of, source_at
from humanprior.io.settings import local_path
from humanprior.io.store import Store
from humanprior.stages.common import Paths, param, run
from humanprior.stages.fetching import downloader
from humanprior.vision.architectures import build
from humanprior.vision.checkpoints import load_strictly, read_state
from humanprior.vision.images import open_split
from humanprior.vision.network import Network, preprocessing_of
from humanprior.vision.pixels import choose_device
from humanprior.vision.specs import Model
from humanprior.vision.training import train


def _obtain(address: str, sha256: str | None, inputs: Path) -> tuple[Path, dict[str, str]]:
    source = source_at(address, sha256)
    if source is not None:
        fetcher = downloader()
        path = fetcher.fetch(source)
        return path, fetcher.record(source, path)
    path = local_path(inputs, address)
    found = sha256_of(path)
    if sha256 not in (None, found):
        raise InputError(f"{path} has sha256 {found}, not {sha256}. Restore it, or update sha256.")
    return path, {"file": address, "sha256": found, "hash": "local file"}


def main(name: str) -> None:
    paths, spec = Paths.active(), param(f"models.{name}", Model)
    records = []
    if spec.train is not None:
        store = paths.data("images.zarr")
        images, labels = open_split(store, "train"), Store(store, "images")["train_labels"][:]
        device = choose_device(param("extract.device", str))
        network = train(spec, spec.train, images, labels, device, paths.inputs)
    else:
        built = build(spec, paths.inputs)
        if address := spec.weights or built.weights:
            path, record = _obtain(address, spec.sha256, paths.inputs)
            load_strictly(built.module, built.adapt(read_state(path)), path)
            records.append(record)
        else:
            raise InputError(
                f"{spec.architecture} has no known weights. Set models.{name}.weights."
            )
        network = Network(spec, [built.module], preprocessing_of(spec, built.input))
    with replacing(paths.data("weights", name)) as draft:
        network.save(draft, {"sources": records})


if __name__ == "__main__":
    run(main)
