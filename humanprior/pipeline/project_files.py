"""The dvc.yaml and params.yaml of a project outside the repository."""

import io
import re
from pathlib import Path

from ruamel.yaml import YAML

from humanprior.io.template import SCRIPTS, template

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
    """The repository's dvc.yaml. Outside a clone, it names no folder of code.

    A colleague's environment is elsewhere, and the copy that runs an experiment has no `.venv`.
    The stage `installed` notices changed code wherever it is.
    """
    text = template("dvc.yaml").read_text(encoding="utf-8")
    if folder != SCRIPTS.parent:
        text = re.sub(r"^vars:\n(  - .*\n)+", "", text, flags=re.MULTILINE)
        text = text.replace(', "${package}", "${scripts}"', "")
    return text if checks_the_paper else _without_the_papers_stages(text)
