"""A network with downloaded or local weights."""

from pathlib import Path

from humanprior.errors import InputError
from humanprior.io.download import Downloader, source_at
from humanprior.io.hashing import sha256_of
from humanprior.io.settings import local_path
from humanprior.vision.architectures import build
from humanprior.vision.checkpoints import load_strictly, resize_head, under_prefix, unwrapped
from humanprior.vision.network import Network
from humanprior.vision.specs import Model

Record = dict[str, str]


def _obtain(
    address: str, sha256: str | None, inputs: Path, fetcher: Downloader
) -> tuple[Path, Record]:
    source = source_at(address, sha256)
    if source is not None:
        path = fetcher.fetch(source)
        return path, fetcher.record(source, path)
    path = local_path(inputs, address)
    found = sha256_of(path)
    if sha256 not in (None, found):
        raise InputError(f"{path} has sha256 {found}, not {sha256}. Restore it, or update sha256.")
    return path, {"file": address, "sha256": found, "hash": "local file"}


def _record_of_saved(spec: Model, path: Path) -> Record:
    if spec.sha256 not in (None, found := sha256_of(path)):
        raise InputError(
            f"{path} has sha256 {found}, not {spec.sha256}. Restore it, or update sha256."
        )
    name = spec.architecture.partition("/")[2]
    return {
        "file": f"{name}/{path.name}" if spec.library == "transformers" else name,
        "sha256": found,
        "hash": "pinned" if spec.sha256 else "recorded, not pinned",
    }


def load_pretrained(spec: Model, inputs: Path, fetcher: Downloader) -> tuple[Network, list[Record]]:
    """The network, and where its weights came from."""
    built, records = build(spec, inputs), []
    if address := spec.weights or built.weights:
        file, _, prefix = address.rpartition("::")
        # An IPv6 address has the same colons.
        file, prefix = (file, prefix) if file and "/" not in prefix else (address, "")
        path, record = _obtain(file, spec.sha256, inputs, fetcher)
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
    if spec.library == "file" and "px" not in spec.input.model_fields_set:
        print(f"{spec.architecture} gets images of 32 px. For another size, set input.px.")
    return Network.of(spec, built), records
