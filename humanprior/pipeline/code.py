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


def imported_names(file: Path) -> set[str]:
    """Every dotted name that may be a module which the file imports, at any depth of its code."""
    return _names_in(file.read_bytes())


@functools.cache
def _names_in(source: bytes) -> set[str]:
    names: set[str] = set()
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Importing the file reports this, with its name and line.
        return names
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            names.update([module, *(f"{module}.{alias.name}" for alias in node.names)])
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "require":
            names.update(str(x.value) for x in node.args[:1] if isinstance(x, ast.Constant))
    return names


@functools.cache
def _imports(file: Path) -> set[Path]:
    return set(filter(None, map(_file_of, imported_names(file))))


def user_modules(script: Path, inputs: Path) -> set[Path]:
    """A script and what it may import from its own folder, or from those above it in `inputs`."""
    found, waiting = set(), [script]
    while waiting:
        file = waiting.pop()
        if file in found or not (file.is_relative_to(inputs) and file.is_file()):
            continue
        found.add(file)
        folders = {x for x in (*file.parents, *script.parents) if x.is_relative_to(inputs)}
        for name in imported_names(file):
            parts = name.split(".")
            modules = [x.joinpath(*parts[: n + 1]) for x in folders for n in range(len(parts))]
            waiting += [x for m in modules for x in (Path(f"{m}.py"), m / "__init__.py")]
    return found


@functools.cache
def _namesakes(file: Path) -> list[Path]:
    return list(file.parent.glob(f"{file.stem}.*"))


def closure(stage: str, by_name: Iterable[str] = ()) -> list[Path]:
    """Python files, and the templates and data that lie beside a file under its name.

    `by_name` are files of the package that the stage imports through a registry.
    """
    found, waiting = set(), [SCRIPTS / f"{stage}.py", *map(PACKAGE.joinpath, by_name)]
    # The package itself imports this.
    waiting.append(PACKAGE / "pickles.py")
    while waiting:
        file = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += _imports(file)
    return sorted(beside for file in found for beside in _namesakes(file))


def _line(file: Path) -> str:
    """Line ends do not count, so that systems share a cache."""
    digest = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return f"{digest}  {file.parent.name}/{file.name}\n"


def listing_of(stage: str, by_name: Iterable[str] = ()) -> str:
    """One line for each file, with its hash."""
    return "".join(map(_line, closure(stage, by_name)))
