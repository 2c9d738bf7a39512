"""The images that `predict` is given: a folder of any depth, or a table of paths."""

from collections import Counter
from pathlib import Path, PurePosixPath

from humanprior.errors import InputError, listing, warn
from humanprior.io.formats.files import open_file, split_name
from humanprior.io.formats.table import Grid
from humanprior.vision.containers import list_entries
from humanprior.vision.decoding import SUFFIXES


def _is_image(name: str) -> bool:
    return PurePosixPath(name.strip()).suffix.lower() in SUFFIXES


def _in_folder(folder: Path) -> list[str]:
    paths = (PurePosixPath(entry.name) for entry in list_entries(folder))
    shown = [str(p) for p in paths if not p.name.startswith(".") and "__MACOSX" not in p.parts]
    skipped = Counter(Path(x).suffix or "without an ending" for x in shown if not _is_image(x))
    if skipped:
        warn(f"Files skipped in {folder}: {listing(f'{n} {what}' for what, n in skipped.items())}.")
    return list(filter(_is_image, shown))


def _in_table(name: str) -> list[str]:
    table, selector = open_file(name, ())
    if isinstance(table, Grid):
        if not table.head:
            return []
        first = table.head[0]
        has_header = not any(map(_is_image, first))
        titles: list[str | None] = list(first) if has_header else [None] * len(first)
        columns = table.body(int(has_header), len(first)).columns
    else:
        columns = table.columns
        titles = [column.name for column in columns]
    keys = [title or str(index) for index, title in enumerate(titles)]
    chosen = [
        column
        for key, column in zip(keys, columns, strict=True)
        if (key == selector if selector else any(map(_is_image, column.head.coded.texts)))
    ]
    if len(chosen) != 1:
        raise InputError(
            f"{name} needs one column of image paths, and has {len(chosen)}. Its columns are "
            f"{listing(keys)}. Choose one with FILE::COLUMN."
        )
    return chosen[0].coded.array().tolist()


def list_images(name: str) -> tuple[Path, list[str], list[str]]:
    """The folder that paths start from, each image's id, and its path."""
    path, _ = split_name(name)
    if path.is_dir():
        folder = path
        ids = files = _in_folder(path)
    elif _is_image(path.name):
        folder, ids, files = path.parent, [path.name], [path.name]
    else:
        folder, ids = path.parent, _in_table(name)
        files = [text.replace("\\", "/") for text in ids]
        if missing := [repr(file) for file in files if not (folder / file).is_file()]:
            raise InputError(
                f"{path} lists images that do not exist: {listing(missing)}. Paths are absolute, "
                "or relative to the table."
            )
    if not ids:
        raise InputError(f"{name} has no images. They end in {', '.join(sorted(SUFFIXES))}.")
    return folder, ids, files
