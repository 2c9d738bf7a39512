"""Score every calibrator."""

import json

from humanprior.io.atomic import write_text
from humanprior.pipeline.experiments import run_experiment
from humanprior.pipeline.params import Paths, run
from humanprior.study.experiments.evaluate import headline_metrics, hpc_reliability


def main() -> None:
    paths, result = Paths.active(), run_experiment("evaluate")
    # Released projects track these two files as this stage's outputs.
    write_text(paths.artifacts("metrics.json"), json.dumps(headline_metrics(result), indent=1))
    write_text(paths.artifacts("reliability.csv"), hpc_reliability(result).to_csv(index=False))


if __name__ == "__main__":
    run(main)
