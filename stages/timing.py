"""Time the correction against the featured backbone's forward pass."""

from humanprior.experiments import timing
from humanprior.io.store import Store
from humanprior.pipeline.forward_pass import time_forward_pass
from humanprior.pipeline.params import Paths, param, run


def main() -> None:
    paths, settings = Paths.active(), param("timing", timing.Settings)
    n_classes = len(Store(paths.data("targets.zarr"), "targets")["classes"])
    result = timing.measure(settings, n_classes, time_forward_pass(paths, settings.batches))
    result.write(paths.artifacts("tables", "timing"))


if __name__ == "__main__":
    run(main)
