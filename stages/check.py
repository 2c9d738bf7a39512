"""Validate params.yaml before any work, and add the usual keys that it lacks."""

from pathlib import Path
from typing import Any

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.io.atomic import replacing, write_text
from humanprior.io.settings import read_yaml, validate
from humanprior.pipeline import versions
from humanprior.pipeline.params import PARAMS, PIPELINE, Stage, check_project, run, stages_of
from humanprior.pipeline.project_files import declared_keys, usual_keys, with_keys
from humanprior.reader.own_scores import OwnScores
from humanprior.stages.schema import Params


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
    check_project(pipeline)
    checked = validate(Params, params, str(PARAMS))
    if not isinstance(checked.study.data, OwnScores) and "extract" not in pipeline["stages"]:
        raise InputError(
            f"{PIPELINE} has only the stages for stored scores. Run `humanprior init .`."
        )
    check = next(stage for stage in stages_of(pipeline, params) if stage.name == "check")
    _warn_of_versions(check, params)
    old = PARAMS.read_text(encoding="utf-8")
    keys = [*usual_keys(params), *declared_keys(pipeline, params)]
    if (new := with_keys(old, checked, keys)) != old:
        write_text(PARAMS, new)
        print(f"The keys that {PARAMS} lacked are added, with their defaults.")
    # The text never changes, so this orders the stages and reruns none of them.
    with replacing(Path(check.outs[0])) as draft:
        draft.write_bytes(b"params.yaml is valid.\n")


if __name__ == "__main__":
    # This stage reports a bad params.yaml, and may add to it.
    run(main, guarded=False)
