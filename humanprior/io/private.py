"""What must not reach a file that people share: credentials, and this machine's folders."""

import os
import re
from typing import Any
from urllib.parse import parse_qsl

from humanprior.core.errors import InputError
from humanprior.core.findings import Finding

# A password may hold a bare slash, but digits before a slash are a port.
_USER = re.compile(r"(?<!mirror)(?<!\bhf)://(?:[^/?\s]*|[^/:\[\s]*:(?!\d*/)\S*)@")
_QUERY = re.compile(r"://[^?#\s]*[?#](\S*)")
_SECRET_NAME = re.compile(r"(?i)token|sig|key|secret|pass|pwd|auth|cred|session|jwt|hmac|^code$")
# A long random value is a token too, unless its name says that it picks the file.
_RANDOM = re.compile(r"(?=.*\d)[\w+=. -]{20,}")
_PICKS_FILE = re.compile(r"(?i)id$|^re[fv]|version|commit|sha|file|name|path")

_ROOT = re.compile(r"(?<![\w./\\:~])(?:/|[A-Za-z]:[\\/])(?=[\w.])")
_SEPARATOR = re.compile(r"[\\/](?=\S)")


def _has_credentials(text: str) -> bool:
    pairs = [pair for query in _QUERY.findall(text) for pair in parse_qsl(query)]
    return bool(_USER.search(text)) or any(
        _SECRET_NAME.search(name) or (_RANDOM.fullmatch(value) and not _PICKS_FILE.search(name))
        for name, value in pairs
    )


def without_credentials(address: str) -> str:
    """Return a URL with no user, password or query, for a message."""
    return _USER.sub("://", address).partition("?")[0]


def refuse_credentials(values: Any, source: str, key: str = "") -> None:
    """Refuse settings that hold a URL with a password or a token, at any depth."""
    if isinstance(values, dict):
        for name, value in values.items():
            refuse_credentials(name, source, key)
            refuse_credentials(value, source, f"{key}.{name}".lstrip("."))
    elif isinstance(values, list):
        for value in values:
            refuse_credentials(value, source, key)
    elif isinstance(values, str) and _has_credentials(values):
        raise InputError(
            f"{source} has a password or token in a URL, under {key or 'the top level'}. It would "
            "be copied to dvc.lock, the report and the bundle, so take it out. Put a login in "
            "~/.netrc, as `machine HOST login USER password SECRET`. For a token in a query, "
            "write mirror://FILE, and set HUMANPRIOR_MIRROR to https://HOST/FOLDER?QUERY."
        )


def without_folders(text: str) -> str:
    """Cut each absolute path in a text down to its last name.

    Only folders that exist are cut, since a path may hold spaces, and a class may be /m/09x0r.
    """
    for root in reversed(list(_ROOT.finditer(text))):
        ends = [found.end() for found in _SEPARATOR.finditer(text, root.end())]
        if folders := [end for end in ends if os.path.isdir(text[root.start() : end])]:
            text = text[: root.start()] + text[folders[-1] :]
    return text


def shareable(value: Any) -> Any:
    """Apply `without_folders` to every text in a value. A finding stays a finding."""
    if isinstance(value, Finding):
        return Finding(value.code, without_folders(str(value)), value.stops)
    if isinstance(value, dict):
        return {key: shareable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shareable(item) for item in value]
    return without_folders(value) if isinstance(value, str) else value
