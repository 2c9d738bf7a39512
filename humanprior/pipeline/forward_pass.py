"""Time the featured backbone's forward pass, which the correction's cost is set against."""

from collections.abc import Sequence

from humanprior.experiments.timing import ForwardPass, seconds
from humanprior.pipeline.params import Paths, param
from humanprior.vision.extract.runner import Runner
from humanprior.vision.models.network import Network, read_spec
from humanprior.vision.specs import Extraction


def time_forward_pass(paths: Paths, batches: Sequence[int]) -> ForwardPass:
    models = param("study.models", list[str])
    backbone = [m for m in models if read_spec(paths.data("weights", m)).role == "backbone"][-1]
    network = Network.load(paths.data("weights", backbone), paths.inputs)
    runner = Runner(network, param("extract", Extraction))
    runner.bare_forward(min(batches))()
    taken = {count: seconds(runner.bare_forward(count), 0.5, 1) for count in batches}
    return ForwardPass(taken, {"backbone": backbone, **runner.describe()})
