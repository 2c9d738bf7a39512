"""Validate params.yaml, and list each stage's code, before any other stage runs.

A stage depends on its list, which changes only with the files that the stage imports.
"""

from pathlib import Path

from humanprior.core.atomic import replacing
from humanprior.errors import InputError
from humanprior.io.settings import read_yaml, validate
from humanprior.io.template import PACKAGE, SCRIPTS
from humanprior.pipeline.code import listing_of
from humanprior.pipeline.params import CODE, PARAMS, run
from humanprior.pipeline.schema import Params


def main() -> None:
    validate(Params, read_yaml(PARAMS), str(PARAMS))
    pipeline = read_yaml(Path("dvc.yaml"))
    watched = Path(pipeline["vars"][0]["package"])
    if watched.resolve() != PACKAGE:
        raise InputError(
            f"dvc.yaml watches the code in {watched}, but the code that runs is in {PACKAGE}. "
            "Run `humanprior init .` to update dvc.yaml; params.yaml is kept."
        )
    with replacing(CODE) as draft:
        draft.mkdir()
        for stage in pipeline["stages"]:
            if (SCRIPTS / f"{stage}.py").is_file():
                (draft / stage).write_text(listing_of(stage), newline="\n")


if __name__ == "__main__":
    run(main)
