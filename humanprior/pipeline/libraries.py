"""The versions of the libraries that compute a stage's numbers."""

import sys
from collections.abc import Iterable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from humanprior.pipeline.code import imported_names, user_modules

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
_MODEL_MODULES = {x: x for x in ("torch", "torchvision", "timm", "transformers", "pytorchcv")}
_MODEL_MODULES |= {"open_clip": "open_clip_torch", "onnxruntime": "onnxruntime"}
_VERSION_FILES = ("version.py", "_version.py", "_version_meson.py", "__init__.py")
# The kinds of data that bring their scores, so that no model runs.
STORED_KINDS = ("scores", "imagenet16h", "ferplus", "chaosnli")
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


def version_files() -> list[Path]:
    """A file of each installed library that every upgrade changes, for DVC to watch."""
    files = []
    for module, distribution in (COMPUTING | _MODEL_MODULES).items():
        if (version := _version(distribution)) and (spec := find_spec(module)) and spec.origin:
            every = (Path(spec.origin).with_name(name) for name in _VERSION_FILES)
            files += [x for x in every if x.is_file() and version.encode() in x.read_bytes()][:1]
    return files


def _imported_by(files: Iterable[Path]) -> set[str]:
    return {name.partition(".")[0] for file in files for name in imported_names(file)}


def stage_versions(files: Iterable[Path]) -> Versions:
    """For a stage's code. A model's libraries count through its weights, which record them."""
    imported = _imported_by(file for file in files if file.suffix == ".py")
    return versions_of(COMPUTING[name] for name in imported & COMPUTING.keys())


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


def study_versions(params: Any) -> dict[str, Versions]:
    """By model, for those that the study runs."""
    study = params["study"]
    if study["data"]["kind"] in STORED_KINDS:
        return {}
    models, inputs = params["models"], Path(study["inputs"])
    return {name: model_versions(models[name]["architecture"], inputs) for name in study["models"]}
