"""Score every calibrator, and write the figures that DVC shows as metrics and plots."""

import json

from humanprior.experiments import evaluate
from humanprior.io.atomic import write_text
from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.stored import read_tuned


def main() -> None:
    paths = Paths.active()
    result = evaluate.run(read_tuned(paths))
    result.write(paths.artifacts("tables", "evaluate"))
    metrics, bins = evaluate.headline_metrics(result), evaluate.hpc_reliability(result)
    write_text(paths.artifacts("metrics.json"), json.dumps(metrics, indent=1))
    write_text(paths.artifacts("reliability.csv"), bins.to_csv(index=False))


if __name__ == "__main__":
    run(main)
