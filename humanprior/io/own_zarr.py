"""How our Zarr store of predictions is told from a user's. This needs no import of Zarr."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from humanprior.io.ownership import Kind

_ARRAYS = ("classes", "ids", "probs", "top_k", "sets", "review")


def _description(node: Path) -> Any:
    return json.loads((node / "zarr.json").read_bytes())


def _is_our_group(path: Path) -> bool:
    try:
        attributes = _description(path)["attributes"]
        return len(attributes) == 1 and attributes["humanprior"]["kind"] == "predictions"
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return False


def _is_our_array(path: Path) -> bool:
    """A user may add an array under one of our names, but hardly with our codecs."""
    try:
        described = _description(path)
        compressor = described["codecs"][0]["configuration"]["codecs"][-1]["configuration"]
        return compressor == {"level": 1, "checksum": True} and not described.get("attributes")
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _parts(path: Path) -> Callable[[str], object]:
    arrays = [name for name in _ARRAYS if _is_our_array(path / name)]
    patterns = [rf"{name}(/zarr\.json|/c(/\d+)*)?" for name in arrays]
    return re.compile("|".join([r"zarr\.json", *patterns])).fullmatch


PREDICTIONS = Kind("a Zarr store of predictions", _is_our_group, _parts)
