"""Find the pipeline's own files. A wheel carries the ones from the repository's root."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the stage scripts inside the package.
SCRIPTS = (PACKAGE if (PACKAGE / "template").is_dir() else PACKAGE.parent) / "stages"


def template(name: str) -> Path:
    # Under their own names, DVC and git would act on these files inside the installed package.
    packaged = PACKAGE / "template" / f"{name.replace('/', '-')}.in"
    return packaged if packaged.parent.is_dir() else PACKAGE.parent / name
