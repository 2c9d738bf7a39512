"""Validate params.yaml before any work, and add the usual keys that it lacks."""

from pathlib import Path
from typing import Any

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.io.atomic import replacing, write_text
from humanprior.io.settings import read_yaml, validate
from humanprior.io.template import PACKAGE, SCRIPTS
from humanprior.pipeline import versions
from humanprior.pipeline.params import NOTES, PARAMS, PIPELINE, Stage, check_start, run, stages_of
from humanprior.pipeline.project_files import declared_keys, usual_keys, with_keys
from humanprior.stages.schema import Params


def _write_notes(pipeline: Any, params: Any, stages: list[Stage]) -> None:
    """Note each stage's code, libraries and params, for a dvc.yaml that a release wrote."""
    watched = Path(pipeline["vars"][0]["package"])
    if watched.resolve() != PACKAGE:
        raise InputError(
            f"dvc.yaml watches the code in {watched}, but the code that runs is in {PACKAGE}. "
            "Run `humanprior init .` to update dvc.yaml; the values in params.yaml are kept."
        )
    of_models = versions.study_versions(params)
    with replacing(Path(NOTES)) as draft:
        draft.mkdir()
        for stage in stages:
            if stage.note and (SCRIPTS / f"{stage.name}.py").is_file():
                own = of_models.get(stage.model, {}) if stage.name == "weights" else {}
                text = versions.stage_version(stage.name) + versions.as_pins(own)
                (draft / stage.note.name).write_bytes(f"{text}{stage.values(params)}\n".encode())


def _warn_of_versions(check: Stage, params: Any) -> None:
    """Warn of the study's libraries that DVC cannot see, since they are not as pinned."""
    used = set(versions.COMPUTING.values()).union(*versions.study_versions(params).values())
    for name in {versions.PINS, "requirements.txt"}.intersection(check.deps):
        pins = versions.read_pins(Path(name))
        if found := versions.differences({k: v for k, v in pins.items() if k in used}):
            warn("versions", f"This environment differs from {name}: {'; '.join(found)}.")
        if unpinned := sorted(versions.versions_of(used - pins.keys())):
            warn(
                "versions",
                f"An upgrade of {listing(unpinned)} will rerun nothing. Pin it in {name}.",
            )


def main() -> None:
    params, pipeline = read_yaml(PARAMS), read_yaml(PIPELINE)
    checked = validate(Params, params, str(PARAMS))
    stages = list(stages_of(pipeline, params))
    check = next(stage for stage in stages if stage.name == "check")
    if NOTES in check.outs:
        _write_notes(pipeline, params, stages)
        if read_yaml(PARAMS) != params:
            raise InputError(f"{PARAMS} changed while check ran. Run `dvc repro` again.")
        return
    check_start(check)
    _warn_of_versions(check, params)
    old = PARAMS.read_text(encoding="utf-8")
    # A study that is a copy of a preset must stay equal to it.
    keys = [
        *([] if params.get("studies") else usual_keys(params)),
        *declared_keys(pipeline, params),
    ]
    if (new := with_keys(old, checked, keys)) != old:
        write_text(PARAMS, new)
        print(f"The keys that {PARAMS} lacked are added, with their defaults.")
    # The text never changes, so this orders the stages and reruns none of them.
    with replacing(Path(check.outs[0])) as draft:
        draft.write_bytes(b"params.yaml is valid.\n")


if __name__ == "__main__":
    # This stage reports a bad params.yaml, and may add to it.
    run(main, guarded=False)
