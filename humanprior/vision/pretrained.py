"""A network with downloaded or local weights."""

from pathlib import Path

from humanprior.errors import InputError
from humanprior.io.download import Downloader, source_at
from humanprior.io.hashing import sha256_of
from humanprior.io.settings import local_path
from humanprior.vision.architectures import build
from humanprior.vision.checkpoints import load_strictly
from humanprior.vision.network import Network, preprocessing_of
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


def load_pretrained(spec: Model, inputs: Path, fetcher: Downloader) -> tuple[Network, list[Record]]:
    """The network, and where its weights came from."""
    built, records = build(spec, inputs), []
    if address := spec.weights or built.weights:
        path, record = _obtain(address, spec.sha256, inputs, fetcher)
        load_strictly(built.module, built.adapt(built.read(path)), path)
        records.append(record)
    elif spec.library != "file":
        raise InputError(f"{spec.architecture} has no known weights. Give them as `weights`.")
    return Network(spec, [built.module.eval()], preprocessing_of(spec, built.input)), records
