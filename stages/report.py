"""Draw the report from the stored tables, and say what the study ships."""

import json
from operator import itemgetter

import pandas as pd

from humanprior.data.questions import Questions
from humanprior.io.settings import read_yaml
from humanprior.io.store import Store
from humanprior.paper.claims import ClaimTables
from humanprior.paper.contents import with_the_paper
from humanprior.paper.sweeps import SweepTables
from humanprior.paper.theory import TheoryTables
from humanprior.pipeline.bundle import shipped_at
from humanprior.pipeline.experiments import as_shipped, read_results
from humanprior.pipeline.inputs import has_images
from humanprior.pipeline.params import (
    PARAMS,
    Paths,
    given,
    param,
    project_root,
    run,
)
from humanprior.pipeline.project_files import STUDIES
from humanprior.pipeline.questions import for_each_question
from humanprior.pipeline.summary import print_summary
from humanprior.report.advice import Shipped, headline
from humanprior.report.provenance import Provenance, provenance
from humanprior.report.render import write_index, write_report
from humanprior.study.experiments.base import ResultTables


def read_provenance(paths: Paths) -> Provenance:
    models, params = param("study.models", list[str]), read_yaml(PARAMS)
    params.pop("studies", None)
    params["models"] = {k: v for k, v in params.get("models", {}).items() if k in models}
    files, devices = json.loads(paths.data("inputs.json").read_text()), {}
    if given("study.data.kind") != "scores":
        files += json.loads(paths.data("downloads", "sources.json").read_text())
    for model in models if has_images(paths) else ():
        files += json.loads(paths.data("weights", model, "model.json").read_text())["sources"]
        used = Store(paths.outputs(model), "outputs").attributes["hardware"]
        devices[f"{model} ran on"] = "; ".join(f"{x['device']}, {x['precision']}" for x in used)
    table = pd.DataFrame(files, columns=["file", "sha256", "hash"])
    return provenance(params, table, devices, project_root())


def join(paths: Paths, reports: Questions[tuple[str, Shipped]]) -> None:
    write_index(paths.report, reports.map(itemgetter(0)), reports.first[1])
    print(f"\nAll questions: {paths.bundle} and {paths.report / 'index.html'}")


@for_each_question(join)
def main(paths: Paths) -> tuple[str, Shipped]:
    papers: dict[str, type[ResultTables]] = {"sweeps": SweepTables} if given("studies") else {}
    # A user's own study is no test of the paper.
    if papers and paths.study not in STUDIES:
        papers |= {"theory": TheoryTables, "claims": ClaimTables}
    results = read_results(paths, given("study.shift.models") or (), **papers)
    shipped = shipped_at(Paths.active().bundle, paths, results.about.featured)
    results = as_shipped(paths, results)
    write_report(results, read_provenance(paths), paths.report, shipped, contents=with_the_paper())
    print_summary(paths, results)
    return headline(results), shipped


if __name__ == "__main__":
    run(main)
