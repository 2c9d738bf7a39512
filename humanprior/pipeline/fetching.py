"""The downloader, as the environment and params.yaml set it up."""

import os

from humanprior.errors import InputError
from humanprior.io.download import MIRROR, Downloader
from humanprior.pipeline.params import param, project_root, work_folder


def downloader() -> Downloader:
    mirror = os.environ.get(MIRROR)
    if mirror and not mirror.startswith(("http://", "https://")):
        folder = project_root() / os.path.expanduser(mirror)
        if not folder.is_dir():
            raise InputError(f"{MIRROR} is {mirror!r}, which is no folder or URL. Fix or unset it.")
        mirror = str(folder)
    return Downloader(
        work_folder() / "downloads",
        mirror,
        param("study.pins", dict[str, str]),
        param("download.timeout_s", float),
        param("download.attempts", int),
    )
