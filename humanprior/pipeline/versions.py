"""The versions of the code and the libraries that compute a stage's numbers."""

import ast
import functools
import hashlib
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from humanprior import __version__
from humanprior.io.settings import read_yaml
from humanprior.io.template import PACKAGE, SCRIPTS, template

# A project from `init` depends on this file, in place of the code and requirements.txt.
PINS = "versions.txt"
CODE_FOLDERS = ("humanprior", "stages")
_CODE_SUFFIXES = (".py", ".html", ".yaml")
# By import name. Every install that runs the pipeline has these. Libraries that only move or store
# bytes are left out, so that upgrading them reruns nothing.
COMPUTING = {
    "PIL": "pillow",
    "matplotlib": "matplotlib",
    "numpy": "numpy",
    "onnx": "onnx",
    "pandas": "pandas",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
}
# What a model takes besides torch, by its architecture or else its library.
_OF_MODELS = {
    "builtin/cifar_timm_resnet": ["timm"],
    "builtin/cifar_densenet121": ["timm"],
    "builtin/cifar_mobilenet_v2": ["torchvision"],
    "timm": ["timm"],
    "torchvision": ["torchvision"],
    "open_clip": ["open_clip_torch", "timm"],
    "pytorchcv": ["pytorchcv"],
    "transformers": ["transformers"],
    "onnx": ["onnx", "onnxruntime"],
}
MODEL_LIBRARIES = {"torch"}.union(*_OF_MODELS.values())
# Published under several names, by platform or device.
_VARIANTS = {"onnxruntime": ["onnxruntime-gpu", "onnxruntime-directml"]}

Versions = dict[str, str]


def _version(distribution: str) -> str | None:
    for name in (distribution, *_VARIANTS.get(distribution, ())):
        try:
            # A suffix such as +cpu names the platform's build of the same release.
            return metadata.version(name).partition("+")[0]
        except metadata.PackageNotFoundError:
            continue
    return None


def versions_of(distributions: Iterable[str]) -> Versions:
    return {name: found for name in sorted(set(distributions)) if (found := _version(name))}


def imported_names(file: Path) -> set[str]:
    """Every dotted name that may be a module which the file imports, at any depth of its code."""
    return _names_in(file.read_bytes())


@functools.cache
def _names_in(source: bytes) -> set[str]:
    names: set[str] = set()
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Importing the file reports this, with its name and line.
        return names
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            names.update([module, *(f"{module}.{alias.name}" for alias in node.names)])
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "require":
            names.update(str(x.value) for x in node.args[:1] if isinstance(x, ast.Constant))
    return names


def user_modules(script: Path, inputs: Path) -> set[Path]:
    """A script and what it may import from its own folder, or from those above it in `inputs`."""
    found, waiting = set(), [script]
    while waiting:
        file = waiting.pop()
        if file in found or not (file.is_relative_to(inputs) and file.is_file()):
            continue
        found.add(file)
        folders = {x for x in (*file.parents, *script.parents) if x.is_relative_to(inputs)}
        for name in imported_names(file):
            parts = name.split(".")
            modules = [x.joinpath(*parts[: n + 1]) for x in folders for n in range(len(parts))]
            waiting += [x for m in modules for x in (Path(f"{m}.py"), m / "__init__.py")]
    return found


def _imported_by(files: Iterable[Path]) -> set[str]:
    return {name.partition(".")[0] for file in files for name in imported_names(file)}


def _factory_distributions(factory: Path, inputs: Path) -> list[str]:
    files = user_modules(factory, inputs)
    own = {part for file in files for part in file.relative_to(inputs).with_suffix("").parts}
    names = _imported_by(files) - sys.stdlib_module_names - {"", "humanprior"}
    found = [COMPUTING.get(name, name) for name in names]
    if unnamed := [name for name in found if name not in own and _version(name) is None]:
        # Only now, since this reads the records of everything that is installed.
        providers = metadata.packages_distributions()
        found += [provider for name in unnamed for provider in providers.get(name, ())]
    return found


def model_versions(architecture: str, inputs: Path) -> Versions:
    library, _, name = architecture.partition("/")
    if library == "file":
        return versions_of(["torch", *_factory_distributions(inputs / name.split(":")[0], inputs)])
    return versions_of(["torch", *_OF_MODELS.get(architecture, _OF_MODELS.get(library, ()))])


def study_versions(params: Any, project: Path = Path()) -> dict[str, Versions]:
    """By model, for those that the study runs. One whose scores are stored has no entry."""
    study, models = params["study"], params.get("models") or {}
    return {
        name: model_versions(models[name]["architecture"], project / study["inputs"])
        for name in study["models"]
        if models.get(name)
    }


def code_digest(names: Iterable[str] = CODE_FOLDERS) -> str:
    """Hash files and folders of our code, named as the repository has them.

    A wheel and a clone of the same code agree, whatever their line ends.
    """
    files = {}
    for name in names:
        top, _, rest = name.partition("/")
        place = (SCRIPTS if top == "stages" else PACKAGE) / rest
        for file in (place, *place.rglob("*")):
            if file.suffix in _CODE_SUFFIXES and not file.name.startswith("."):
                root = PACKAGE if file.is_relative_to(PACKAGE) else PACKAGE.parent
                files[file.relative_to(root).as_posix()] = file
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + files[name].read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def stage_version(stage: str) -> str:
    """Identify the code that our dvc.yaml lists for an extraction, and the libraries under it."""
    deps = read_yaml(template("dvc.yaml"))["stages"][stage]["deps"]
    code = [dep for dep in deps if dep.partition("/")[0] in CODE_FOLDERS]
    libraries = ["numpy", "pillow", "scikit-learn", "scipy"]  # Weights record a model's own.
    return f"{code_digest(code)}\n{as_pins(versions_of(libraries))}"


def as_pins(versions: Versions) -> str:
    """Write versions as the lines of a requirements file."""
    return "".join(f"{name}=={version}\n" for name, version in versions.items())


def _own_version() -> str:
    """Add a hash of the code to our version, since an install from git may lie between releases."""
    return f"{__version__}  # code {code_digest()}"


def pins_text(libraries: Iterable[str]) -> str:
    """Pin humanprior, the libraries that every study computes with, and these others."""
    installed = {"humanprior": _own_version()} | versions_of([*COMPUTING.values(), *libraries])
    return (
        "# The versions behind this project's results. Every stage depends on this file.\n"
        "# After an upgrade, `humanprior init .` rewrites it.\n" + as_pins(installed)
    )


def read_pins(path: Path) -> Versions:
    """Read the `name==version` lines of a requirements file."""
    lines = (line.strip().partition("==") for line in path.read_text(encoding="utf-8").splitlines())
    return {name: version for name, _, version in lines if version and not name.startswith("#")}


def differences(pins: Versions) -> list[str]:
    """Describe each installed version that is not as pinned. An absent library runs nothing."""
    found = {name: _own_version() if name == "humanprior" else _version(name) for name in pins}
    return [
        f"{name} is {found[name]}, not {pinned}".replace("  #", " with")
        for name, pinned in pins.items()
        if found[name] not in (None, pinned)
    ]
