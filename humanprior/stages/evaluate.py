"""Score every calibrator, and write the figures that DVC shows as metrics and plots."""

import json

import numpy as np

from humanprior.core.atomic import write_text
from humanprior.core.types import Array
from humanprior.experiments.details import details, group_members
from humanprior.experiments.main_results import main_results
from humanprior.experiments.tuning import slug
from humanprior.io.store import Store
from humanprior.io.tables import write_tables
from humanprior.stages.common import Paths, param, run
from humanprior.stages.stored import read_tuned


def _groups(paths: Paths, classes: tuple[str, ...]) -> dict[str, Array]:
    """Those in params, or else the data set's own."""
    own = Store(paths.data("targets.zarr"), "targets").read("class_groups")
    given = group_members(param("study.groups", dict[str, list[str]]), classes)
    return (
        given
        if given or own is None
        else {str(name): np.flatnonzero(own == name) for name in np.unique(own)}
    )


def main() -> None:
    paths = Paths.active()
    tuned = read_tuned(paths)
    tables = main_results(tuned) | details(tuned, _groups(paths, tuned.study.classes))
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
