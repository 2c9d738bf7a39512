"""Time the correction against the featured backbone's forward pass."""

from collections.abc import Sequence

from humanprior.io.samples import read_sample
from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import Paths, leave_empty, param, run
from humanprior.pipeline.questions import for_each_question
from humanprior.study.experiments.timing import ForwardPass, TimingSettings, measure, seconds
from humanprior.vision.specs import read_spec


def time_forward_pass(paths: Paths, batches: Sequence[int]) -> ForwardPass:
    models = param("study.models", list[str])
    if not has_images(paths):
        return ForwardPass({}, {})
    # These are imported late, since a study of stored scores runs without torch.
    from humanprior.pipeline.extraction import extraction_of, where_extracting
    from humanprior.vision.extract.runner import Runner
    from humanprior.vision.models.network import Network

    backbone = [m for m in models if read_spec(paths.data("weights", m)).role == "backbone"][-1]
    weights, inputs = paths.data("weights", backbone).absolute(), paths.inputs.absolute()
    settings = extraction_of(paths, backbone)

    def timed() -> ForwardPass:
        runner = Runner(Network.load(weights, inputs), settings)
        runner.bare_forward(min(batches))()
        taken = {count: seconds(runner.bare_forward(count), 0.5, 1) for count in batches}
        return ForwardPass(taken, {"backbone": backbone, **runner.describe()})

    return where_extracting(weights, timed)


@for_each_question()
def main(paths: Paths) -> None:
    # This stage needs no calibrator, so it does not wait for tuning.
    settings = param("timing", TimingSettings)
    if not settings.run:
        leave_empty(paths.tables("timing"))
        return
    n_classes = read_sample(paths.rows).n_classes
    result = measure(settings, n_classes, time_forward_pass(paths, settings.batches))
    result.write(paths.tables("timing"))


if __name__ == "__main__":
    run(main)
