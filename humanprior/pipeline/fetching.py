"""The downloader, as the environment and params.yaml set it up."""

import os

from humanprior.errors import InputError
from humanprior.io.download import MIRROR, Downloader
from humanprior.io.web import WEB
from humanprior.pipeline.params import param, project_root, work_folder
from humanprior.pipeline.settings import Download


def downloader() -> Downloader:
    mirror = os.environ.get(MIRROR)
    if mirror and not mirror.startswith(WEB):
        folder = project_root() / os.path.expanduser(mirror)
        if not folder.is_dir():
            raise InputError(f"{MIRROR} is {mirror!r}, which is no folder or URL. Fix or unset it.")
        mirror = str(folder)
    settings = param("download", Download)
    return Downloader(
        work_folder() / "downloads",
        mirror,
        param("study.pins", dict[str, str]),
        settings.timeout_s,
        settings.attempts,
    )
