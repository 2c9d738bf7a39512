"""A model that a user's own function builds."""

import importlib.machinery
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from humanprior.core.errors import InputError
from humanprior.io.settings import local_path

# The folders that factories were loaded from in this process.
_factory_folders: set[Path] = set()


def forget_modules(is_stale: Callable[[str, str], bool]) -> None:
    """Make Python import modules afresh. `is_stale` gets each one's name and file."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and is_stale(name, file):
            del sys.modules[name]


def _forget_other_factories(folder: Path) -> None:
    """Two factories may each have their own `layers.py`, and Python would reuse the first."""
    others = _factory_folders - {folder}

    def is_of_another(name: str, file: str) -> bool:
        top = name.partition(".")[0]
        return top != "humanprior" and any(file.startswith(str(other / top)) for other in others)

    forget_modules(is_of_another)
    _factory_folders.difference_update(others)
    _factory_folders.add(folder)


def from_factory(name: str, options: dict[str, Any], inputs: Path) -> nn.Module:
    """`net.py:build` is a function in the inputs folder that returns a module."""
    file, _, function = name.partition(":")
    path = local_path(inputs, file).absolute()
    _forget_other_factories(path.parent)
    sys.path.insert(0, str(path.parent))
    # Compiled files in the inputs folder would look like a change to DVC.
    sys.dont_write_bytecode = True
    loader = importlib.machinery.SourceFileLoader(f"humanprior_factory_{path.stem}", str(path))
    sys.modules[loader.name] = loaded = types.ModuleType(loader.name)
    loaded.__file__ = str(path)
    loader.exec_module(loaded)
    if not callable(factory := getattr(loaded, function, None)):
        raise InputError(f"{path} has no function {function!r}. Write file/{file}:FUNCTION.")
    if not isinstance(module := factory(**options), nn.Module):
        raise InputError(f"{function} in {path} must return a torch.nn.Module.")
    return module
