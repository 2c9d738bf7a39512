"""Score every calibrator, and write the figures that DVC shows as metrics and plots."""

import json

from humanprior.core.atomic import write_text
from humanprior.experiments.details import details
from humanprior.experiments.main_results import main_results
from humanprior.io.tables import write_tables
from humanprior.pipeline.params import Paths, run
from humanprior.pipeline.stored import read_tuned
from humanprior.study.tuning import slug


def main() -> None:
    paths = Paths.active()
    tuned = read_tuned(paths)
    tables = main_results(tuned) | details(tuned, tuned.study.groups)
    write_tables(paths.artifacts("tables", "evaluate"), tables)

    summary = tables["summary"]
    shown = summary[
        (summary["backbone"] == tables["about"]["overall"][0])
        & summary["method"].isin(tuned.headline(tuned.study.first_seed))
        & summary["metric"].isin(["accuracy", "nll", "ece", "nll_human"])
    ]
    metrics = {
        slug(str(method)): dict(zip(rows["metric"], rows["mean"].round(5), strict=True))
        for method, rows in shown.groupby("method", sort=False)
    }
    write_text(paths.artifacts("metrics.json"), json.dumps(metrics, indent=1))
    bins = tables["reliability"].query("method == 'hpc' and against == @tuned.study.target")
    write_text(paths.artifacts("reliability.csv"), bins.to_csv(index=False))


if __name__ == "__main__":
    run(main)
