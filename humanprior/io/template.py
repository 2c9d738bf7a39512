"""The pipeline's own files. A wheel carries the ones from the repository's root."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def template(name: str) -> Path:
    packaged = PACKAGE / "template"
    return (packaged if packaged.is_dir() else PACKAGE.parent) / name
