"""Time the correction against the featured backbone's forward pass."""

from humanprior.experiments import timing
from humanprior.io.store import Store
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored_scores import is_stored


def main() -> None:
    paths, settings = Paths.active(), param("timing", timing.TimingSettings)
    n_classes = len(Store(paths.data("targets.zarr"), "targets")["classes"])
    forward = timing.ForwardPass({}, {})
    if not is_stored(paths, param("study.models", list[str])[0]):
        from humanprior.pipeline.forward_pass import (
            time_forward_pass,  # Stored scores need no torch.
        )

        forward = time_forward_pass(paths, settings.batches)
    result = timing.measure(settings, n_classes, forward)
    result.write(paths.artifacts("tables", "timing"))


if __name__ == "__main__":
    run(main)
