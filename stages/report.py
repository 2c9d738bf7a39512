"""Draw the report from the stored tables."""

import json
from pathlib import Path

import pandas as pd

from humanprior.io.settings import read_yaml
from humanprior.io.store import Store
from humanprior.paper import claims
from humanprior.pipeline.bundle import find_bundle
from humanprior.pipeline.experiments import read_results
from humanprior.pipeline.params import PARAMS, Paths, param, project_root, run
from humanprior.pipeline.project_files import STUDIES
from humanprior.report.provenance import Provenance, provenance
from humanprior.report.render import write_report


def read_provenance(paths: Paths) -> Provenance:
    models, params = param("study.models", list[str]), read_yaml(PARAMS)
    params.pop("studies", None)
    params["models"] = {k: v for k, v in params.get("models", {}).items() if k in models}
    files, devices = json.loads(paths.data("downloads", "sources.json").read_text()), {}
    for model in models:
        files += json.loads(paths.data("weights", model, "model.json").read_text())["sources"]
        used = Store(paths.artifacts("outputs", f"{model}.zarr"), "outputs").attributes["hardware"]
        if used:
            devices[f"{model} ran on"] = "; ".join(f"{x['device']}, {x['precision']}" for x in used)
    table = pd.DataFrame(files, columns=["file", "sha256", "hash"])
    return provenance(params, table, devices, project_root())


def main() -> None:
    paths = Paths.active()
    results = read_results(paths, param("study.shift.models", list[str]))
    if paths.study in STUDIES:
        # A user's own study is no test of the paper.
        results = results.plus("theory", None)
    else:
        results = results.plus("claims", claims.ClaimTables.read(paths.artifacts("claims")))
    folder = Path("reports", paths.study)
    write_report(results, read_provenance(paths), folder, find_bundle(paths, results))


if __name__ == "__main__":
    run(main)
