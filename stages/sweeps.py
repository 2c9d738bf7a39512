"""Sweeps and ablations."""

from humanprior.core.atomic import write_text
from humanprior.experiments.specs import Sweeps
from humanprior.experiments.sweeps import sweeps
from humanprior.io.tables import write_tables
from humanprior.metrics.scores import SUFFIX
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.stored import read_tuned


def main() -> None:
    paths = Paths.active()
    tuned = read_tuned(paths)
    tables = sweeps(tuned, param("sweeps", Sweeps), tuned.study.prior_specs, tuned.study.source)
    write_tables(paths.artifacts("tables", "sweeps"), tables)
    loss = (
        tables["sweeps"]
        .query("sweep == 'alpha' and series == 'mixture'")
        .groupby("value")["nll" + SUFFIX[tuned.study.target]]
        .mean()
    )
    write_text(
        paths.artifacts("alpha.csv"), loss.rename("target_nll").rename_axis("alpha").to_csv()
    )


if __name__ == "__main__":
    run(main)
