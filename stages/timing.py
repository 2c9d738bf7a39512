"""Time the correction against the featured backbone's forward pass."""

import math
from functools import partial

from PIL import Image

from humanprior.core.blocks import cores
from humanprior.experiments.specs import Timing
from humanprior.experiments.timing import seconds, timing
from humanprior.io.store import Store
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import Paths, param, run
from humanprior.vision.network import Network, read_spec
from humanprior.vision.runner import Runner
from humanprior.vision.specs import Extraction


def main() -> None:
    paths, settings = Paths.active(), param("timing", Timing)
    models = param("study.models", list[str])
    backbone = [m for m in models if read_spec(paths.data("weights", m)).role == "backbone"][-1]
    network = Network.load(paths.data("weights", backbone), paths.inputs)
    runner = Runner(network, param("extract", Extraction))
    # At the network's own size, so that no decoding or resizing counts as forward pass.
    image = (
        Image.radial_gradient("L")
        .convert("RGB")
        .resize((int(runner.input.px / runner.input.crop),) * 2)
    )
    runner([image.copy] * min(settings.batches))
    forward, usual = {}, runner.batch
    for count in settings.batches:
        if runner.device.type == "cpu":
            # A part for each core, since an idle one would flatter the overhead.
            runner.batch = min(usual, math.ceil(count / cores()))
        forward[count] = seconds(partial(runner, [image.copy] * count), 0.5, 1)
    n_classes = len(Store(paths.data("targets.zarr"), "targets")["classes"])
    tables = timing(settings, n_classes, forward)
    tables["timing"] = tables["timing"].assign(backbone=backbone, **runner.describe())
    write_tables(paths.artifacts("tables", "timing"), tables)


if __name__ == "__main__":
    run(main)
