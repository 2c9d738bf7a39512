"""Write and update a project's dvc.yaml, params.yaml and pinned versions."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json
from ruamel.yaml import YAML

from humanprior.core.errors import InputError, unknown
from humanprior.io.atomic import keep_backup, write_text
from humanprior.io.settings import read_yaml
from humanprior.io.template import template
from humanprior.pipeline.params import listed_paths, stages_of, value_at
from humanprior.pipeline.versions import (
    CODE_FOLDERS,
    MODEL_LIBRARIES,
    PINS,
    study_versions,
)

STUDIES = ("own-images", "own-scores")
# These check the paper, and a user's own study does without them.
_PAPERS_STAGES = ("sweeps", "theory", "claims")
# A study of stored scores runs no model.
_MODELS_STAGES = (
    "download",
    "weights",
    "extract",
    "checksum",
    "extract_damage",
    "extract_shift",
    "shift",
    "checksum_shift",
)
# From the key to the last indented line before the next key or comment at the margin.
_BLOCK = re.compile(r"^study:.*\n(?:(?:[ \t]*\n)*[ \t]+\S.*\n)*", re.MULTILINE)


def params_text(study: str | None) -> str:
    """A short file for one of `STUDIES`, or else the repository's own, with every preset."""
    short = Path(__file__).with_name("starters") / f"{study}.yaml"
    return (short if study else template("params.yaml")).read_text(encoding="utf-8")


def _editor() -> YAML:
    """Make a reader and writer of YAML that keeps comments, quotes and long lines."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 1000, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _written(values: Any) -> str:
    _editor().dump(values, text := io.StringIO())
    return text.getvalue()


def unneeded_stages(params: Any) -> tuple[str, ...]:
    """List the stages that a project does without. One with presets may need any."""
    if value_at(params, "studies"):
        return ()
    has_scores = value_at(params, "study.data.kind") == "scores"
    return _PAPERS_STAGES + _MODELS_STAGES if has_scores else _PAPERS_STAGES


def pipeline_text(params: Any) -> str:
    """The stages of our dvc.yaml that these params need, with versions in place of the code."""
    pipeline, unneeded = _editor().load(template("dvc.yaml")), unneeded_stages(params)
    stages = pipeline["stages"]
    gone = [out for name in unneeded for out in listed_paths(stages.pop(name)["outs"])]
    made = [out for stage in stages.values() for out in listed_paths(stage["outs"])]

    def is_kept(dep: str) -> bool:
        is_gone, is_made = (any(f"{x}/".startswith(f"{dep}/") for x in xs) for xs in (gone, made))
        return dep.split("/")[0] not in CODE_FOLDERS and (is_made or not is_gone)

    for stage in stages.values():
        kept = list(filter(is_kept, stage["deps"]))
        stage["deps"].clear()
        stage["deps"].extend(PINS if dep == "requirements.txt" else dep for dep in kept)
        for section in ("extract", "study.precision", "shift") if "extract" in unneeded else ():
            if section in stage.get("params", ()):
                stage["params"].remove(section)
    files = {out.rpartition("/")[2] for out in gone}
    pipeline["plots"] = [x for x in pipeline["plots"] if Path(next(iter(x))).name not in files]
    return _written(pipeline)


def libraries_to_pin(params: Any, folder: Path) -> set[str]:
    """List the libraries of any model that the project may run. Stored scores need none."""
    if "extract" in unneeded_stages(params):
        return set()
    return MODEL_LIBRARIES.union(*study_versions(params, folder).values())


def _leaves(values: Any, above: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{above}{key}.")
        else:
            yield f"{above}{key}"


def usual_keys(params: Any) -> list[str]:
    """List the starters' keys for this study's models. `dvc exp run -S` needs each to exist."""
    starter = f"own-{params['study']['data']['kind']}"
    shown = YAML(typ="safe").load(params_text(starter if starter in STUDIES else STUDIES[0]))
    # The user names the entries of these, and a list of methods would not follow an upgrade.
    named = (".mine", ".priors.", "tune.methods")
    keys = [key for key in _leaves(shown) if not any(part in key for part in named)]
    if params.get("studies"):
        # A study that is a copy of a preset must stay equal to it.
        return [key for key in keys if not key.startswith("study.")]
    of_model = list(_leaves(value_at(shown, "models.mine") or {}))
    keys += [f"models.{model}.{key}" for model in params["study"]["models"] for key in of_model]
    return [key for key in keys if starter in STUDIES or not key.startswith("study.data.")]


def declared_keys(pipeline: Any, params: Any) -> list[str]:
    """List the keys that DVC must find in params.yaml."""
    return [key for stage in stages_of(pipeline, params) for key in stage.keys]


def with_keys(text: str, checked: BaseModel, keys: list[str]) -> str:
    """Add the keys that params.yaml lacks, each with the value that it takes when left out.

    `checked` is the file as validated. Its values and comments stay.
    """
    params, added = _editor().load(text), False
    for key in filter(None, keys):
        value: Any = checked
        place, parts = params, key.split(".")
        for depth, part in enumerate(parts, 1):
            value = value.get(part) if isinstance(value, dict) else getattr(value, part, None)
            is_section = isinstance(value, BaseModel) or (depth < len(parts) and value is not None)
            if part not in place or (is_section and place[part] is None):
                # A model's `input` defaults to what its architecture says, which null stands for.
                default: Any = {} if is_section else None if "input" in parts[2:] else value
                place[part], added = _editor().load(to_json(default).decode()), True
            if not is_section:
                break
            place = place[part]
    return _written(params) if added else text


def as_yaml(values: dict[str, Any]) -> str:
    """In full, with no anchors: DVC's overrides would change everything that shares one."""
    yaml = YAML(typ="safe")
    yaml.width, yaml.default_flow_style = 1000, None
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(values, text := io.StringIO())
    return text.getvalue()


def switch(path: Path, name: str) -> None:
    """Copy a preset of params.yaml into its `study:` block, and leave the rest as it is."""
    params = read_yaml(path)
    presets, text = params.get("studies", {}), path.read_text(encoding="utf-8")
    if name not in presets:
        raise unknown("study", name, presets)
    if params.get("study") == presets[name]:
        return
    if not _BLOCK.search(text):
        raise InputError(f"{path} has no `study:` line. Restore it from version control.")
    if params["study"] not in presets.values():
        print(f"The study block matched no preset, so the old file is kept as {keep_backup(path)}.")
    write_text(path, _BLOCK.sub(lambda _: as_yaml({"study": presets[name]}), text, count=1))
