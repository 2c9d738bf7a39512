"""Time the featured backbone's forward pass, which the correction's cost is set against."""

import math
from collections.abc import Sequence
from functools import partial

from PIL import Image

from humanprior.core.blocks import cores
from humanprior.experiments.timing import ForwardPass, seconds
from humanprior.pipeline.params import Paths, param
from humanprior.vision.network import Network, read_spec
from humanprior.vision.runner import Runner
from humanprior.vision.specs import Extraction


def time_forward_pass(paths: Paths, batches: Sequence[int]) -> ForwardPass:
    models = param("study.models", list[str])
    backbone = [m for m in models if read_spec(paths.data("weights", m)).role == "backbone"][-1]
    network = Network.load(paths.data("weights", backbone), paths.inputs)
    runner = Runner(network, param("extract", Extraction))
    # At the network's own size, so that no decoding or resizing counts as forward pass.
    side = int(runner.input.px / runner.input.crop)
    image = Image.radial_gradient("L").convert("RGB").resize((side, side))
    runner([image.copy] * min(batches))
    taken, usual = {}, runner.batch
    for count in batches:
        if runner.device.type == "cpu":
            # A part for each core, since an idle one would flatter the overhead.
            runner.batch = min(usual, math.ceil(count / cores()))
        taken[count] = seconds(partial(runner, [image.copy] * count), 0.5, 1)
    return ForwardPass(taken, {"backbone": backbone, **runner.describe()})
