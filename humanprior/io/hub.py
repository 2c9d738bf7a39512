"""Files on the Hugging Face hub. Its own client gets them, with the user's token and cache."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from humanprior.errors import InputError, require
from humanprior.io.web import Unavailable

HUB = "hf://"
_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>dataset|space)s/)?+(?P<repo>[^/@]+/[^/@]+)"
    # As on the hub, only these revisions hold a bare slash. Others write it as %2F.
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?/(?P<file>.+)"
)


@dataclass(frozen=True)
class HubFile:
    kind: str
    repo: str
    revision: str
    file: str

    @classmethod
    def at(cls, address: str) -> Self:
        found = _ADDRESS.fullmatch(address)
        if not found or {"", ".", ".."} & set(re.split(r"[/\\]", address.removeprefix(HUB))):
            raise InputError(
                f"{address} names no file. Write hf://OWNER/REPO[@REVISION]/FILE, with datasets/ "
                "or spaces/ before OWNER if the repository is not a model."
            )
        revision = unquote(found["revision"] or "main")
        return cls(found["kind"] or "model", found["repo"], revision, found["file"])

    @property
    def name(self) -> str:
        """The file's path in a mirror, and its key among pins."""
        kind = "" if self.kind == "model" else f"{self.kind}s/"
        revision = "" if self.revision == "main" else f"@{quote(self.revision, safe='')}"
        return f"{kind}{self.repo}{revision}/{self.file}"

    @property
    def name_on_main(self) -> str:
        return replace(self, revision="main").name

    def cached(self) -> Path:
        """The file in the user's hub cache, which other programs share: only read it."""
        hub = require("huggingface_hub", "pipeline")
        try:
            return Path(
                hub.hf_hub_download(
                    self.repo, self.file, repo_type=self.kind, revision=self.revision
                )
            )
        except Exception as error:
            # The client's transports, which change between versions, share no base class.
            raise self._explain(error) from error

    def _explain(self, error: BaseException) -> Unavailable:
        from huggingface_hub import constants, errors

        log_in = "set HF_TOKEN or run `hf auth login`"
        if isinstance(error, errors.GatedRepoError):
            return Unavailable(
                f"{self.repo} is gated", f"Ask for access on its page, then {log_in}"
            )
        if isinstance(error, errors.RepositoryNotFoundError):
            return Unavailable(
                f"there is no {self.kind} {self.repo}, or it is private",
                f"Check the name, or {log_in}",
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return Unavailable(f"{self.repo} has no revision {self.revision}", "Check the revision")
        if isinstance(error, errors.LocalEntryNotFoundError):
            if constants.HF_HUB_OFFLINE:
                return Unavailable(
                    "offline mode is on, and the hub cache does not hold it",
                    "Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE",
                )
            # The client wraps whatever stopped it from asking the hub.
            error = error.__cause__ or error
        elif isinstance(error, errors.EntryNotFoundError):
            return Unavailable(f"{self.repo} has no file {self.file}", "Check the file's name")
        if isinstance(error, errors.HFValidationError):
            return Unavailable(f"{self.repo} is not a valid repository name", "Check the name")
        if isinstance(error, OSError) and error.filename:
            return Unavailable(
                f"{error.filename}: {error.strerror}", "Set HF_HUB_CACHE to a writable folder"
            )
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403):
            return Unavailable(f"HTTP {status}", f"Check that you may read it, and {log_in}")
        return Unavailable(
            f"HTTP {status}" if status else type(error).__name__,
            "Check the network, HF_ENDPOINT and the free space for the hub cache, and run again",
        )
