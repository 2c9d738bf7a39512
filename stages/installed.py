"""Note the installed code and library versions, so that `check` reruns after an upgrade."""

import json
from pathlib import Path

from humanprior.core.atomic import write_text
from humanprior.errors import reported
from humanprior.io.settings import read_yaml
from humanprior.pipeline.code import package_digest
from humanprior.pipeline.libraries import COMPUTING, study_versions, versions_of


def main() -> None:
    found = {
        "humanprior": package_digest(),
        "libraries": versions_of(COMPUTING.values()),
        "models": study_versions(read_yaml(Path("params.yaml"))),
    }
    write_text(Path("artifacts/.installed"), json.dumps(found, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    with reported():
        main()
