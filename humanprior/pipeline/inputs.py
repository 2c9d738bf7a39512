"""What a study takes from outside: its downloads, and its images if it has any."""

import hashlib
import json
import os

from humanprior.core.errors import InputError
from humanprior.io.atomic import hash_record, write_text
from humanprior.io.download import MIRROR, Downloader
from humanprior.io.private import without_credentials
from humanprior.io.web import WEB
from humanprior.pipeline.params import Download, Paths, param, project_root, work_folder
from humanprior.reader.datasets import Dataset, ImageStore
from humanprior.vision.images import has_split


def has_images(paths: Paths) -> bool:
    """A study without images has its models' scores already, so no model runs."""
    return has_split(paths.data("images.zarr"), "test")


def record_inputs(paths: Paths, dataset: Dataset, images: ImageStore) -> None:
    """Store the hash of each of the user's inputs, since the report may run where they are not."""
    records = [hash_record(name, paths.inputs / name) for name in dataset.own_files(paths.inputs)]
    for split in ("test", "train"):
        # Each image has been hashed already, so none is read again.
        if (checksums := images.arrays.get(f"{split}_checksums")) is not None:
            names = "\n".join(images.arrays[f"{split}_files"].tolist()).encode()
            digest = hashlib.sha256(names + checksums.tobytes()).hexdigest()
            name = f"{len(checksums):,} {split} images"
            records.append({"file": name, "sha256": digest, "hash": "of names and CRC-32s"})
    write_text(paths.data("inputs.json"), json.dumps(records, indent=1))


def downloader() -> Downloader:
    mirror = os.environ.get(MIRROR)
    if mirror and not mirror.startswith(WEB):
        folder = project_root() / os.path.expanduser(mirror)
        if not folder.is_dir():
            shown = without_credentials(mirror)
            raise InputError(f"{MIRROR} is {shown!r}, which is no folder or URL. Fix or unset it.")
        mirror = str(folder)
    settings = param("download", Download)
    return Downloader(
        work_folder() / "downloads",
        mirror,
        param("study.pins", dict[str, str]),
        settings.timeout_s,
        settings.attempts,
    )
