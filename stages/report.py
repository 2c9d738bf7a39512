"""Draw the report from the stored tables."""

import json
from pathlib import Path

import pandas as pd

from humanprior.io.settings import read_yaml
from humanprior.io.store import Store
from humanprior.io.tables import read_tables
from humanprior.pipeline.params import PARAMS, Paths, param, project_root, run
from humanprior.pipeline.results import read_results
from humanprior.report.provenance import provenance
from humanprior.report.render import write_report


def _files_and_devices(paths: Paths) -> tuple[pd.DataFrame, dict[str, str]]:
    files, devices = json.loads(paths.data("downloads", "sources.json").read_text()), {}
    for model in param("study.models", list[str]):
        files += json.loads(paths.data("weights", model, "model.json").read_text())["sources"]
        used = Store(paths.artifacts("outputs", f"{model}.zarr"), "outputs").attributes["hardware"]
        devices[f"{model} ran on"] = "; ".join(f"{x['device']}, {x['precision']}" for x in used)
    return pd.DataFrame(files, columns=["file", "sha256", "hash"]), devices


def main() -> None:
    paths = Paths.active()
    tables = read_results(paths, param("study.shift.models", list[str]))
    tables |= read_tables(paths.artifacts("claims"))
    params = read_yaml(PARAMS)
    del params["studies"]
    params["models"] = {name: params["models"][name] for name in params["study"]["models"]}
    files, devices = _files_and_devices(paths)
    tables |= provenance(params, files, devices, project_root())
    write_report(tables, Path("reports", paths.study))


if __name__ == "__main__":
    run(main)
