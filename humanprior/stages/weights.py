"""Train one model, or download its weights and check that they load strictly."""

from humanprior.core.atomic import replacing
from humanprior.io.store import Store
from humanprior.stages.common import Paths, param, run
from humanprior.stages.fetching import downloader
from humanprior.vision.images import open_split
from humanprior.vision.pixels import choose_device
from humanprior.vision.pretrained import load_pretrained
from humanprior.vision.specs import Model
from humanprior.vision.training import train


def main(name: str) -> None:
    paths, spec = Paths.active(), param(f"models.{name}", Model)
    if spec.train is None:
        network, records = load_pretrained(spec, paths.inputs, downloader())
    else:
        store = paths.data("images.zarr")
        images, labels = open_split(store, "train"), Store(store, "images")["train_labels"][:]
        device = choose_device(param("extract.device", str))
        network, records = train(spec, spec.train, images, labels, device, paths.inputs), []
    with replacing(paths.data("weights", name)) as draft:
        network.save(draft, {"sources": records})


if __name__ == "__main__":
    run(main)
