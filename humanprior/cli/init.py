"""Write a DVC project that runs the pipeline, or update one after an upgrade."""

import json
import shutil
import subprocess
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from humanprior.core.atomic import keep_backup, write_text
from humanprior.errors import InputError, missing_extra
from humanprior.io.template import PACKAGE, template

_KEPT = ("params.yaml", ".dvc/config", "inputs/README.md")
_MERGED = (".gitignore", ".dvcignore", ".dvc/.gitignore")
_WATCHED = "  - package: "


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _template(name: str) -> str:
    return template(name).read_text(encoding="utf-8")


def _write_pipeline(folder: Path) -> None:
    """The repository's dvc.yaml, watching the installed code."""
    inside = PACKAGE.is_relative_to(folder)
    place = (PACKAGE.relative_to(folder) if inside else PACKAGE).as_posix()
    text = _template("dvc.yaml").replace(f"{_WATCHED}humanprior", _WATCHED + json.dumps(place))
    old = _read(folder / "dvc.yaml")
    if old and _WATCHED not in old:
        raise InputError(f"{folder} has a dvc.yaml of another pipeline. Name a new folder.")
    if old not in ("", text):
        print(f"The old dvc.yaml is kept as {keep_backup(folder / 'dvc.yaml').name}.")
    write_text(folder / "dvc.yaml", text)


def run(args: Namespace) -> None:
    for module in ("dvc", "torch", "timm"):
        if find_spec(module) is None:
            raise missing_extra(module, "pipeline")
    if shutil.which("git") is None:
        raise InputError("DVC needs git, which is not on the PATH. Install it.")
    folder = args.folder.resolve()
    _write_pipeline(folder)
    for name in _KEPT:
        if not (folder / name).exists():
            write_text(folder / name, _template(name))
    for name in _MERGED:
        lines = _read(folder / name).splitlines()
        lines += [line for line in _template(name).splitlines() if line not in lines]
        write_text(folder / name, "\n".join(lines) + "\n")
    if subprocess.run(["git", "rev-parse"], cwd=folder, capture_output=True).returncode:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    print(
        f"The project is in {folder}. With this environment active, run `dvc repro` there.\n"
        "For your own images, fill inputs/ and run: python -m humanprior.stages.switch own-images"
    )
