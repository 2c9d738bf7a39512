"""A model's weights, ready for extraction, and the user's files that building it takes.

Those files are found by watching the model being built.
"""

import functools
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from humanprior.core.errors import InputError, listing
from humanprior.data.class_numbers import is_clear_lead
from humanprior.io.atomic import replacing, sha256_of
from humanprior.io.private import shareable
from humanprior.io.settings import check_watched, local_path
from humanprior.io.store import Store
from humanprior.io.template import PACKAGE, SCRIPTS
from humanprior.pipeline.inputs import downloader
from humanprior.pipeline.params import Paths, given, param
from humanprior.pipeline.versions import model_versions, user_modules
from humanprior.vision.extract.runner import Runner
from humanprior.vision.images import Chosen, class_prompts, open_split
from humanprior.vision.models.architectures import build
from humanprior.vision.models.factories import forget_modules
from humanprior.vision.models.network import Network
from humanprior.vision.models.pixels import choose_device
from humanprior.vision.models.pretrained import (
    check_standard_order,
    columns_by_name,
    load_pretrained,
)
from humanprior.vision.models.training import train
from humanprior.vision.specs import BUILT_FROM, Extraction, Model


def _columns_by_predictions(name: str, network: Network, paths: Paths) -> list[int] | None:
    """Choose between the two orders in which libraries sort the classes, by a few predictions."""
    store = Store(paths.data("images.zarr"), "images")
    other, rows, labels = (store[f"other_order{x}"][:] for x in ("", "_rows", "_labels"))
    split = "train" if "train_labels" in store else "test"
    images = Chosen(open_split(store.path, split, paths.inputs), rows).open(slice(None))
    top = Runner(network, Extraction(device="cpu"))(images)["logits"].argmax(axis=1)
    counts = [int(np.sum(top == x)) for x in (labels, other[labels])]
    classes = class_prompts(store)
    orders = [listing(classes[x], 30) for x in (slice(None), np.argsort(other))]
    if not is_clear_lead(*sorted(counts)):
        raise InputError(
            f"The outputs of {name} could be in the order of torchvision ({orders[0]}) or of timm "
            f"({orders[1]}), and its predictions do not show which. List the classes in its order, "
            "in study.data.classes."
        )
    best = int(counts[1] > counts[0])
    print(f"{name} is right {max(counts)} times against {min(counts)} in the order {orders[best]}.")
    return other.tolist() if best else None


def write_weights(paths: Paths, name: str) -> None:
    spec = param(f"models.{name}", Model)
    for key, value in {"architecture": spec.architecture.partition("/")[2], **spec.options}.items():
        if shareable(value) != value:
            raise InputError(
                f"models.{name} has an absolute path in {key}, {value}, so its bundle would work "
                f"only on this machine. Put the file in {paths.inputs}, and give a relative path."
            )
    path = paths.data("images.zarr")
    store = Store(path, "images")
    files = files_to_build(spec, paths.inputs)
    if spec.train is None:
        network, records = load_pretrained(spec, paths.inputs, downloader())
    else:
        images, labels = open_split(path, "train", paths.inputs), store["train_labels"][:]
        device = choose_device(given("extract.device") or Extraction().device)
        network, records = train(spec, spec.train, images, labels, device, paths.inputs), []
    outputs, n_classes = network.output_width(), len(class_prompts(store))
    if spec.role != "encoder" and outputs not in (n_classes, store.attributes.get("head_width")):
        print(f"{name} has {outputs} outputs for {n_classes} classes, so it gets a linear probe.")
        network.spec = spec.model_copy(update={"probe": True})
    labels_of_outputs = network.built and network.built.classes
    has_own_head = spec.role != "encoder" and not network.spec.probe
    if labels_of_outputs and has_own_head:
        classes = class_prompts(store).tolist()
        if outputs == store.attributes.get("head_width"):
            check_standard_order(name, labels_of_outputs, classes)
        else:
            network.columns = columns_by_name(name, labels_of_outputs, classes)
    elif has_own_head and spec.train is None and "other_order" in store:
        network.columns = _columns_by_predictions(name, network, paths)
    records += [
        {"file": file, "sha256": sha256_of(paths.inputs / file), "hash": "local file"}
        for file in files
    ]
    # Extraction depends on this folder, so it reruns when one of these files or versions changes.
    libraries = model_versions(spec.architecture, paths.inputs)
    with replacing(paths.data("weights", name)) as draft:
        network.save(draft, {"sources": records, BUILT_FROM: files, "libraries": libraries})


# Compiled readers open these without telling Python, so they count where a text names them.
_READ_UNSEEN = (".safetensors", ".h5", ".hdf5", ".onnx", ".pt", ".pth", ".npz", ".so", ".dll")
_TEXTS = (".py", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
# Libraries read these to learn about the machine.
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", "/System")
_INSTALLED = ("site-packages", "dist-packages", ".dist-info", ".egg-info")


@dataclass
class _Opened:
    read: set[str] = field(default_factory=set)
    created: set[str] = field(default_factory=set)


_watchers: list[_Opened] = []


def _is_importing_a_library() -> bool:
    """What a library reads as it is imported, such as a cache of fonts, is its own."""
    frame = sys._getframe(2)  # noqa: SLF001
    while frame.f_back and frame.f_code.co_filename != __file__:
        if frame.f_code.co_name == "<module>":
            return any(name in frame.f_code.co_filename for name in _INSTALLED)
        frame = frame.f_back
    return False


def _on_event(event: str, details: tuple[Any, ...]) -> None:
    """Record a file that Python opens or imports, while a model is being watched."""
    if not _watchers or event not in ("open", "import") or _is_importing_a_library():
        return
    # An import names its file only for a compiled module. Other modules are opened.
    file, flags = (details[0], details[2]) if event == "open" else (details[1], os.O_RDONLY)
    if isinstance(file, str | bytes | os.PathLike):
        opened = _watchers[-1]
        files = opened.created if flags & (os.O_TRUNC | os.O_EXCL | os.O_WRONLY) else opened.read
        files.add(os.path.abspath(os.fsdecode(file)))


@functools.cache
def _add_hook() -> None:
    """Add the audit hook only once, since a hook cannot be removed."""
    sys.addaudithook(_on_event)


@contextmanager
def _watching() -> Iterator[_Opened]:
    """Collect the files that are read or created inside the block."""
    _add_hook()
    _watchers.append(_Opened())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def _source_of(file: str) -> Path:
    with suppress(ValueError):
        return Path(importlib.util.source_from_cache(file) if file.endswith(".pyc") else file)
    return Path(file)


def _is_under(file: Path, *folders: str | Path) -> bool:
    return any(file.is_relative_to(folder) for folder in folders)


def _is_installed(file: Path) -> bool:
    is_library = any(part.endswith(_INSTALLED) for part in file.parts)
    return is_library or _is_under(file, sysconfig.get_path("stdlib"), PACKAGE, SCRIPTS)


def _download_folders() -> list[Path]:
    """List where libraries keep published weights and logins. Neither is the user's to edit."""
    folders = [torch.hub.get_dir(), os.path.expanduser("~/.netrc")]
    if hub := sys.modules.get("huggingface_hub.constants"):
        folders += [hub.HF_HOME, hub.HF_HUB_CACHE]
    return [Path(os.path.abspath(folder)) for folder in folders]


def _quoted_in(files: set[Path]) -> set[Path]:
    """List the places of the paths that these files quote, and that compiled code would open."""
    texts = {x: x.read_text("utf-8", "replace") for x in files if x.suffix in _TEXTS}
    return {
        Path(os.path.abspath(folder / os.path.expanduser(name)))
        for file, text in texts.items()
        for name in re.findall(r"""[^'"\n]+\.(?:safetensors|h5|hdf5|onnx)(?=['"])""", text)
        for folder in (Path(), file.parent)
    }


def _opened_by_factory(spec: Model, inputs: Path) -> set[Path]:
    """Build and run the model, and return the files that it read in `inputs`.

    Any other file of the user's that it reads is refused.
    """
    roots = [inputs, inputs.resolve()]
    starts = tuple(f"{root}{os.sep}" for root in roots)
    # A module that is imported already would open nothing.
    forget_modules(lambda _, file: file.startswith(starts) and not _is_installed(Path(file)))
    with _watching() as opened:
        # Run once too, since a layer may read its file on first use.
        Network.of(spec, build(spec, inputs)).output_width()
    read = set(map(_source_of, opened.read - opened.created))
    read |= _quoted_in({x for x in read if _is_under(x, *roots) and x.is_file()})
    inside, outside = set(), set()
    for file in read:
        if _is_installed(file) or not os.path.isfile(file):
            continue
        if root := next((root for root in roots if file.is_relative_to(root)), None):
            inside.add(inputs / file.relative_to(root))
        elif not _is_under(file, sys.prefix, *_SYSTEM, *_download_folders()):
            outside.add(file)
    if outside:
        raise InputError(
            f"{spec.architecture} reads {listing(sorted(outside))}, outside {inputs}, so a change "
            "there would rerun nothing, and the bundle would lack it. Move or link each file into "
            "that folder, and open it there. Code may also be installed, but not as editable."
        )
    return inside


def _named_by(files: set[Path], options: object, inputs: Path) -> set[Path]:
    """Return the binary files in `inputs` whose names occur in `options` or in these files."""
    texts = [file.read_text("utf-8", "replace") for file in files if file.suffix in _TEXTS]
    text = "\n".join([str(options), *texts])
    if not any(suffix in text for suffix in _READ_UNSEEN):
        return set()
    unseen = (file for file in inputs.rglob("*") if file.suffix in _READ_UNSEEN)
    return {
        file
        for file in unseen
        if any(f"{start}{file.name}" in text for start in "'\"/\\ ")
        and file.is_file()
        and not _is_installed(file)
    }


def files_to_build(spec: Model, inputs: Path) -> list[str]:
    """List the files that building the model reads, relative to `inputs`.

    The model's weights are stored apart, and are not among them.
    """
    library, _, name = spec.architecture.partition("/")
    inputs = Path(os.path.abspath(inputs))
    if library == "file":
        files = _opened_by_factory(spec, inputs)
        # These include the modules that it imports only on another device.
        files |= user_modules(local_path(inputs, name.partition(":")[0]), inputs)
        files |= _named_by(files, spec.options, inputs)
    elif library in ("open_clip", "timm") and name.startswith("local-dir:"):
        # Its settings lie there, and a tokenizer's are read only when a text is encoded.
        files = set(local_path(inputs, name.removeprefix("local-dir:")).glob("*.json"))
    else:
        return []
    check_watched(inputs, files)
    return sorted(file.relative_to(inputs).as_posix() for file in files)
