"""Validate params.yaml, and note each stage's code, libraries and params, before any work."""

from pathlib import Path

from humanprior.io.settings import read_yaml, validate
from humanprior.pipeline.dependencies import write_dependencies
from humanprior.pipeline.params import PARAMS, run
from humanprior.pipeline.schema import Params


def main() -> None:
    params = read_yaml(PARAMS)
    validate(Params, params, str(PARAMS))
    write_dependencies(read_yaml(Path("dvc.yaml")), params)


if __name__ == "__main__":
    run(main)
