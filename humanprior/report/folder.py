"""Which files of a folder belong to an earlier report. Its pages name the tables and figures."""

import html
import re
from collections.abc import Callable
from pathlib import Path

from humanprior.io.atomic import sha256_of
from humanprior.io.ownership import Kind

CALIBRATOR = "calibrator.hpc"
MARK = ".humanprior-report"
# For each subfolder: the page that names its contents, how it does so, and their endings.
_NAMED = {
    "tables": ("index.html", r'<table id="table-([^"]*)"', ("csv", "md", "tex")),
    "figures": ("report.md", r"(?m)^!\[(.*)\]\(figures/\1\.png\)$", ("png", "pdf")),
}


def claim_calibrator(folder: Path) -> None:
    """The mark holds its hash, since a user may save a calibrator of their own by that name."""
    (folder / MARK).write_text(sha256_of(folder / CALIBRATOR))


def _parts(folder: Path) -> Callable[[str], bool]:
    names, saved = {MARK}, folder / CALIBRATOR
    if saved.is_file() and (folder / MARK).read_bytes() == sha256_of(saved).encode():
        names.add(CALIBRATOR)
    for place, (page, pattern, endings) in _NAMED.items():
        names |= {place, page}
        if (folder / page).is_file():
            text = (folder / page).read_text(encoding="utf-8", errors="replace")
            found = map(html.unescape, re.findall(pattern, text))
            names |= {f"{place}/{name}.{ending}" for name in found for ending in endings}
    return names.__contains__


REPORT = Kind("a report's folder", lambda folder: (folder / MARK).is_file(), _parts)
