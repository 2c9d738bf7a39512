"""Copy a preset of params.yaml into its `study:` block, and leave the rest as it is."""

import io
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from humanprior.errors import InputError, unknown
from humanprior.io.atomic import keep_backup, write_text
from humanprior.io.settings import read_yaml

# From the key to the last indented line before the next key or comment at the margin.
_BLOCK = re.compile(r"^study:.*\n(?:(?:[ \t]*\n)*[ \t]+\S.*\n)*", re.MULTILINE)


def as_yaml(values: dict[str, Any]) -> str:
    """In full, with no anchors: DVC's overrides would change everything that shares one."""
    yaml = YAML(typ="safe")
    yaml.width, yaml.default_flow_style = 1000, None
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(values, text := io.StringIO())
    return text.getvalue()


def switch(path: Path, name: str) -> None:
    params = read_yaml(path)
    presets, text = params.get("studies", {}), path.read_text(encoding="utf-8")
    if name not in presets:
        raise unknown("study", name, presets)
    if params.get("study") == presets[name]:
        return
    if not _BLOCK.search(text):
        raise InputError(f"{path} has no `study:` line. Restore it from version control.")
    if params["study"] not in presets.values():
        print(f"The study block matched no preset, so the old file is kept as {keep_backup(path)}.")
    write_text(path, _BLOCK.sub(lambda _: as_yaml({"study": presets[name]}), text, count=1))
