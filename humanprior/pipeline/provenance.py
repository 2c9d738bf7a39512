"""The params, input files and devices of a study's run."""

import json

import pandas as pd

from humanprior.io.settings import read_yaml
from humanprior.io.store import Store
from humanprior.pipeline.params import PARAMS, Paths, param, project_root
from humanprior.report.provenance import Provenance, provenance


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
