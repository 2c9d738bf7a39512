"""The generated parts of a page, each between `<!-- NAME -->` and `<!-- /NAME -->`."""

from pathlib import Path

from humanprior.core.errors import InputError
from humanprior.io.atomic import write_text

ROOT = Path(__file__).resolve().parents[1]


def _split(page: str, name: str) -> tuple[str, str, str]:
    before, start, rest = (ROOT / page).read_text(encoding="utf-8").partition(f"<!-- {name} -->")
    block, end, after = rest.partition(f"<!-- /{name} -->")
    if not end:
        raise InputError(f"{page} needs the lines <!-- {name} --> and <!-- /{name} -->.")
    return before + start, block, end + after


def read_block(page: str, name: str) -> str:
    """Return the text of one generated part. `page` is relative to the repository."""
    return _split(page, name)[1].strip()


def write_block(page: str, name: str, text: str) -> None:
    """Replace one generated part, and leave the rest of the page as it is."""
    before, _, after = _split(page, name)
    write_text(ROOT / page, f"{before}\n\n{text.strip()}\n\n{after}")
