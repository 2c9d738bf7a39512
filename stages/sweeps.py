"""Sweeps and ablations."""

from humanprior.core.types import Target
from humanprior.io.atomic import write_text
from humanprior.metrics.scores import SUFFIX
from humanprior.pipeline.experiments import run_experiment
from humanprior.pipeline.params import Paths, param, run


def main() -> None:
    loss = run_experiment("sweeps").hpc_by_alpha["nll" + SUFFIX[param("study.target", Target)]]
    write_text(Paths.active().artifacts("alpha.csv"), loss.rename("target_nll").to_csv())


if __name__ == "__main__":
    run(main)
