"""What a study takes from outside: its downloads, and its images if it has any."""

import os

from humanprior.core.errors import InputError
from humanprior.io.download import MIRROR, Downloader
from humanprior.io.private import without_credentials
from humanprior.io.web import WEB
from humanprior.pipeline.params import Download, Paths, given, param, project_root, work_folder
from humanprior.vision.images import has_split
from humanprior.vision.specs import Extraction


def has_images(paths: Paths) -> bool:
    """A study without images has its models' scores already, so no model runs."""
    return has_split(paths.data("images.zarr"), "test")


def asked_precision() -> str:
    """A study's own precision stands in for `auto`, and any other in `extract:` overrides it."""
    asked = param("extract", Extraction).precision
    return (given("study.precision") or asked) if asked == "auto" else asked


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
