"""The dvc.yaml and params.yaml of a project outside the repository."""

import io
import json
from pathlib import Path

from ruamel.yaml import YAML

from humanprior.io.template import PACKAGE, SCRIPTS, template
from humanprior.pipeline.libraries import version_files

STUDIES = ("own-images", "own-scores")
# These check the paper, and a user's own study does without them.
PAPERS_STAGES = ("sweeps", "theory", "claims")


def params_text(study: str | None) -> str:
    """A short file for one of `STUDIES`, or else the repository's own, with every preset."""
    short = Path(__file__).with_name("starters") / f"{study}.yaml"
    return (short if study else template("params.yaml")).read_text(encoding="utf-8")


def _without_the_papers_stages(text: str) -> str:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 1000, True
    pipeline = yaml.load(text)
    outs = [out for name in PAPERS_STAGES for out in pipeline["stages"].pop(name)["outs"]]
    deps = pipeline["stages"]["report"]["deps"]
    deps[:] = [dep for dep in deps if dep not in outs]
    gone = {out.rpartition("/")[2] for out in outs}
    pipeline["plots"] = [
        x for x in pipeline["plots"] if next(iter(x)).rpartition("/")[2] not in gone
    ]
    yaml.dump(pipeline, shorter := io.StringIO())
    return shorter.getvalue()


def pipeline_text(folder: Path, checks_the_paper: bool) -> str:
    """The repository's dvc.yaml. Outside a clone, it watches the installed code and libraries.

    The paths are absolute, since the copy that runs an experiment has no `.venv`.
    """
    text = template("dvc.yaml").read_text(encoding="utf-8")
    if folder != SCRIPTS.parent:
        for key, code in (("package", PACKAGE), ("scripts", SCRIPTS)):
            text = text.replace(f"- {key}: {code.name}", f"- {key}: {json.dumps(code.as_posix())}")
        libraries = "".join(f",\n      {json.dumps(file.as_posix())}" for file in version_files())
        text = text.replace(", requirements.txt", libraries)
    return text if checks_the_paper else _without_the_papers_stages(text)
