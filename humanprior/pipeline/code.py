"""A stage's code is the files that it imports, directly or not."""

import ast
import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

from humanprior.io.template import PACKAGE, SCRIPTS


def _file_of(module: str) -> Path | None:
    path = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    return path if module.startswith("humanprior.") and path.is_file() else None


@functools.cache
def _imports(file: Path) -> set[Path]:
    modules = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return set(filter(None, map(_file_of, modules)))


def closure(stage: str, by_name: Iterable[str] = ()) -> list[Path]:
    """Python files, and the templates and data that lie beside a file under its name.

    `by_name` are files of the package that the stage imports through a registry.
    """
    found, waiting = set(), [SCRIPTS / f"{stage}.py", *map(PACKAGE.joinpath, by_name)]
    while waiting:
        file = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += _imports(file)
    return sorted(beside for file in found for beside in file.parent.glob(f"{file.stem}.*"))


def listing_of(stage: str, by_name: Iterable[str] = ()) -> str:
    """One line for each file, with its hash. Line ends do not count, so systems share a cache."""
    lines = []
    for file in closure(stage, by_name):
        digest = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        lines.append(f"{digest}  {file.parent.name}/{file.name}\n")
    return "".join(lines)
