"""What a stage depends on besides its files: its code, its libraries and its params.

DVC's own `params:` stops at a key that params.yaml leaves out. So each stage lists its keys under
`meta`, and depends on a small file that holds their values beside the hashes of its code.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from humanprior.errors import InputError
from humanprior.experiments.registry import EXPERIMENTS, WITHOUT_OWN_STAGE
from humanprior.io.atomic import replacing
from humanprior.io.template import PACKAGE, SCRIPTS
from humanprior.pipeline.code import closure, listing_of
from humanprior.pipeline.libraries import Versions, stage_versions, study_versions
from humanprior.pipeline.params import value_at

FOLDER = Path("artifacts/.code")
_MODEL = "${item.m}"
# What stages import by name, through the registry of experiments.
_EVERY_EXPERIMENT = [f"experiments/{name}.py" for name in EXPERIMENTS]
_BY_NAME = {
    "experiments": [f"experiments/{name}.py" for name in WITHOUT_OWN_STAGE],
    "claims": _EVERY_EXPERIMENT,
    "report": [*_EVERY_EXPERIMENT, *(f"report/sections/{name}.py" for name in WITHOUT_OWN_STAGE)],
}


def declared_keys(stage: dict[str, Any]) -> list[str]:
    """An entry may be a list of keys that several stages share."""
    entries = stage.get("meta", {}).get("params", [])
    return [key for entry in entries for key in ([entry] if isinstance(entry, str) else entry)]


def _files(
    name: str, stage: dict[str, Any], params: Any, of_models: dict[str, Versions]
) -> Iterator[tuple[str, str]]:
    """Each file's name and text. A stage that reads one model's params has a file for each."""
    keys = [*declared_keys(stage), *(WITHOUT_OWN_STAGE if name == "experiments" else ())]
    by_name = [file for file in _BY_NAME.get(name, ()) if (PACKAGE / file).is_file()]
    code = listing_of(name, by_name)
    # Downloads are checked against their hashes, so no library can change them.
    versions = {} if name == "download" else stage_versions(closure(name, by_name))
    for model in params["study"]["models"] if any(_MODEL in key for key in keys) else [""]:
        values = {key: value_at(params, key.replace(_MODEL, model)) for key in keys}
        text = json.dumps(values, indent=1, sort_keys=True)
        pins = "".join(f"{k}=={v}\n" for k, v in (versions | of_models.get(model, {})).items())
        yield (f"{name}-{model}" if model else name), f"{code}{pins}{text}\n"


def write_dependencies(pipeline: dict[str, Any], params: Any) -> None:
    watched = Path(pipeline["vars"][0]["package"])
    if watched.resolve() != PACKAGE:
        raise InputError(
            f"dvc.yaml watches the code in {watched}, but the code that runs is in {PACKAGE}. "
            "Run `humanprior init .` to update dvc.yaml; params.yaml is kept."
        )
    of_models = study_versions(params)
    with replacing(FOLDER) as draft:
        draft.mkdir()
        for name, stage in pipeline["stages"].items():
            if (SCRIPTS / f"{name}.py").is_file():
                for file, text in _files(name, stage, params, of_models):
                    (draft / file).write_text(text, encoding="utf-8", newline="\n")
