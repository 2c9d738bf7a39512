"""Load a network with downloaded or local weights, and match its named outputs with classes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from humanprior.core.errors import InputError, listing
from humanprior.data.names import fold, plain_number
from humanprior.io.atomic import sha256_of
from humanprior.io.download import Downloader, source_at
from humanprior.io.settings import local_path
from humanprior.vision.models.architectures import build
from humanprior.vision.models.checkpoints import load_strictly, resize_head, under_prefix, unwrapped
from humanprior.vision.models.network import Network
from humanprior.vision.specs import Model

Record = dict[str, str]


def _checked_sha256(path: Path, pinned: str | None) -> str:
    if pinned not in (None, found := sha256_of(path)):
        raise InputError(f"{path} has sha256 {found}, not {pinned}. Restore it, or update sha256.")
    return found


def _obtain(
    address: str, sha256: str | None, inputs: Path, fetcher: Downloader
) -> tuple[Path, Record]:
    """Download or find a file of weights, check its hash, and record where it came from."""
    source = source_at(address, sha256)
    if source is not None:
        path = fetcher.fetch(source)
        return path, fetcher.record(source, path)
    path = local_path(inputs, address)
    return path, {"file": address, "sha256": _checked_sha256(path, sha256), "hash": "local file"}


def _first_found(
    addresses: Sequence[str], sha256: str | None, inputs: Path, fetcher: Downloader
) -> tuple[Path, Record]:
    """Older repositories have no safetensors file. If none is found, name the preferred one."""
    errors = []
    for address in addresses:
        try:
            return _obtain(address, sha256, inputs, fetcher)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _record_of_saved(spec: Model, path: Path) -> Record:
    name = spec.architecture.partition("/")[2]
    return {
        "file": f"{name}/{path.name}" if spec.library == "transformers" else name,
        "sha256": _checked_sha256(path, spec.sha256),
        "hash": "pinned" if spec.sha256 else "recorded, not pinned",
    }


def load_pretrained(spec: Model, inputs: Path, fetcher: Downloader) -> tuple[Network, list[Record]]:
    """Return the network with its weights, and a record of where each file came from."""
    built, records = build(spec, inputs), []
    if spec.weights or built.weights:
        file, _, prefix = (spec.weights or "").rpartition("::")
        # An IPv6 address has the same colons.
        file, prefix = (file, prefix) if file and "/" not in prefix else (spec.weights or "", "")
        path, record = _first_found([file] if file else built.weights, spec.sha256, inputs, fetcher)
        state = under_prefix(built.read(path), prefix, path) if prefix else built.read(path)
        state = built.adapt(unwrapped(state, built.module, path))
        if "num_classes" not in spec.options:
            resize_head(built.module, state)
        load_strictly(built.module, state, path)
        records.append(record)
    elif built.files:
        records = [_record_of_saved(spec, file) for file in built.files]
    elif spec.library != "file":
        raise InputError(f"{spec.architecture} has no known weights. Give them as `weights`.")
    return Network.of(spec, built), records


def _places(labels: Sequence[str], classes: Sequence[str]) -> list[int | None]:
    """Find each class's one output, or None. "tabby, tabby cat" answers to either name."""
    whole, parts = defaultdict(set), defaultdict(set)
    for index, label in enumerate(labels):
        whole[plain_number(fold(label))].add(index)
        for part in label.split(","):
            parts[fold(part)].add(index)
    found = [whole[plain_number(fold(name))] or parts[fold(name)] for name in classes]
    return [min(places) if len(places) == 1 else None for places in found]


def _refusal(model: str, labels: Sequence[str], odd: Sequence[str]) -> InputError:
    return InputError(
        f"The outputs of {model} are called {listing(map(repr, labels))}, and do not match the "
        f"study's classes {listing(map(repr, odd))} one to one. Use the same names in the study "
        "and in the model's id2label, or set `probe: true` to fit a new head."
    )


def columns_by_name(model: str, labels: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Return the index of each class's output, and refuse names that do not match one to one."""
    places = _places(labels, classes)
    if odd := [c for c, p in zip(classes, places, strict=True) if p is None or places.count(p) > 1]:
        raise _refusal(model, labels, odd)
    return [place for place in places if place is not None]


def check_standard_order(model: str, labels: Sequence[str], classes: Sequence[str]) -> None:
    """Refuse outputs that are not in ImageNet's order.

    That order is fixed, but the lists of names differ in a few entries, such as crane.
    """
    places = [place for place in _places(labels, classes) if place is not None]
    if len(places) < 0.9 * len(classes) or places != sorted(places):
        raise _refusal(model, labels, classes)
