"""Write a DVC project that runs the pipeline, or update one after an upgrade."""

import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from humanprior.core.errors import InputError, missing_extra
from humanprior.io.atomic import keep_backup, replacing
from humanprior.io.ownership import Kind, check_output
from humanprior.io.settings import parse_yaml
from humanprior.io.template import SCRIPTS, template
from humanprior.pipeline import project_files
from humanprior.pipeline.project_files import STUDIES, params_text
from humanprior.pipeline.versions import MODEL_LIBRARIES, PINS, pins_text

_INPUTS_RECORD = "inputs.dvc"
_MERGED = (".gitignore", ".gitattributes", ".dvcignore", ".dvc/.gitignore")
_OURS = b"humanprior.stages.check"
# These are the user's to edit, so they get no record. Nothing is lost from them: a list of
# patterns or of params only grows, and the old dvc.yaml is kept.
_PROJECT_FILE = Kind("project file")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    text = "write a short params.yaml for your own study; default: every preset"
    parser.add_argument("--study", choices=STUDIES, help=text)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _template(name: str) -> str:
    return template(name).read_text(encoding="utf-8")


def _merged(old: bytes, name: str) -> bytes:
    """The user's bytes as they are, and then those of our lines that they lack."""
    lacking = [x for x in _template(name).encode().splitlines() if x not in old.splitlines()]
    gap = b"\n" if old and lacking and not old.endswith(b"\n") else b""
    return old + gap + b"".join(line + b"\n" for line in lacking)


def _pipeline_files(folder: Path, params_yaml: bytes) -> dict[str, bytes]:
    """Make dvc.yaml and the pinned versions. A clone of the repository watches its own code."""
    if folder == SCRIPTS.parent:
        return {}
    params = parse_yaml(params_yaml, "params.yaml")
    try:
        libraries = project_files.libraries_to_pin(params, folder)
    except (KeyError, TypeError):
        libraries = MODEL_LIBRARIES  # `check` will say what is wrong with the params.
    files = {"dvc.yaml": project_files.pipeline_text(params), PINS: pins_text(libraries)}
    return {name: text.encode() for name, text in files.items()}


def _write_project(folder: Path, study: str | None) -> bool:
    """Write the files that are missing or outdated, and say whether there were any."""
    old = _read(folder / "dvc.yaml")
    if old and _OURS not in old:
        raise InputError(f"{folder} has a dvc.yaml of another pipeline. Name a new folder.")
    if (pins := _read(folder / PINS)) and b"humanprior==" not in pins:
        raise InputError(f"{folder} has a {PINS} that is not humanprior's. Rename it.")
    has_params = os.path.lexists(folder / "params.yaml")
    if study and has_params and _read(folder / "params.yaml") != params_text(study).encode():
        raise InputError(
            f"{folder} has a params.yaml already, which is kept. Leave out --study to update the "
            "project, or name a new folder."
        )
    params = _read(folder / "params.yaml") if has_params else params_text(study).encode()
    wanted = {"params.yaml": params} | _pipeline_files(folder, params)
    # A clone has no inputs/ until `dvc pull`, and DVC would take a new one for the user's edit.
    kept = [".dvc/config"] + ([] if (folder / _INPUTS_RECORD).exists() else ["inputs/README.md"])
    wanted |= {n: _template(n).encode() for n in kept if not os.path.lexists(folder / n)}
    wanted |= {name: _merged(_read(folder / name), name) for name in _MERGED}
    changed = {name: new for name, new in wanted.items() if new != _read(folder / name)}
    # All are checked first, so that a refusal leaves no half-made project.
    for name in changed:
        check_output(folder / name, _PROJECT_FILE)
    if old and "dvc.yaml" in changed:
        print(f"The old dvc.yaml is kept as {keep_backup(folder / 'dvc.yaml').name}.")
    for name, content in changed.items():
        with replacing(os.path.realpath(folder / name)) as draft:
            draft.write_bytes(content)
    return bool(changed)


def _track_inputs(folder: Path) -> None:
    """Put inputs/ under DVC, which from then on records each change to it when the stages run."""
    inputs = folder / "inputs"
    in_git = subprocess.run(["git", "ls-files", "inputs"], cwd=folder, capture_output=True).stdout
    # What the user keeps in another way stays so.
    if in_git or inputs.is_symlink() or any(inputs.rglob("*.dvc")):
        return
    add = [sys.executable, "-m", "dvc", "add", "inputs"]
    done = subprocess.run(add, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise InputError(
            f"The project is written, but DVC could not track {inputs}. Mend this, and run "
            f"`dvc add inputs` there:\n{done.stderr.strip()}"
        )


def run(args: Namespace) -> None:
    # Only a new project is known to need images. An existing one has run with what is installed.
    is_new = not (args.folder / "params.yaml").exists()
    needs_images = is_new and args.study != "own-scores"
    for module in ("dvc", "torch", "timm") if needs_images else ("dvc",):
        if find_spec(module) is None:
            raise missing_extra(module, "pipeline" if needs_images else "scores")
    if shutil.which("git") is None:
        raise InputError("DVC needs git, which is not on the PATH. Install it.")
    folder = Path(os.path.realpath(args.folder))
    is_update = _write_project(folder, args.study) and not is_new
    if subprocess.run(["git", "rev-parse"], cwd=folder, capture_output=True).returncode:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    if is_new:
        _track_inputs(folder)
    # This stage adds the keys that params.yaml lacks, or says what is wrong with it.
    check = [sys.executable, "-m", "humanprior.stages.check"]
    if is_update and subprocess.run(check, cwd=folder).returncode:
        raise InputError("The other files are updated. Correct params.yaml, and run `dvc repro`.")
    print(f"The project is in {folder}. With this environment active, run `dvc repro` there.")
    if args.study:
        print("First put your files in inputs/, and name them in params.yaml.")
    else:
        print("For your own data, start with --study own-images or --study own-scores.")
