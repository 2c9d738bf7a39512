"""Make a preset of params.yaml the active study. Not a stage."""

from humanprior.pipeline.params import PARAMS, run
from humanprior.pipeline.project_files import switch


def main(name: str) -> None:
    switch(PARAMS, name)


if __name__ == "__main__":
    run(main)
