"""Where a report's figures came from."""

import io
import platform
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from humanprior import __version__
from humanprior.core.blocks import cores
from humanprior.io.private import shareable, without_folders
from humanprior.report.document import Code, Element, ReportTable, Section, TableColumn

_PACKAGES = ("numpy", "scipy", "scikit-learn", "zarr", "torch", "timm", "open_clip_torch", "dvc")


@dataclass(frozen=True)
class Provenance:
    facts: pd.DataFrame
    files: pd.DataFrame
    params_yaml: str


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{models[0] if models else platform.machine()}, {cores()} cores, {platform.system()}"


def versions(packages: tuple[str, ...] = _PACKAGES) -> str:
    found = [f"humanprior {__version__}", f"Python {platform.python_version()}"]
    for name in packages:
        found += [f"{name} {d.version}" for d in metadata.distributions(name=name)][:1]
    return ", ".join(found)


def _commit(root: Path) -> str:
    command = ["git", "describe", "--always", "--dirty= with uncommitted changes", "--abbrev=12"]
    try:
        return subprocess.run(
            command, cwd=root, capture_output=True, text=True, check=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "none: not run from a git commit"


def provenance(
    params: Mapping[str, Any], files: pd.DataFrame, facts: Mapping[str, str], root: Path
) -> Provenance:
    yaml = YAML(typ="safe")
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(shareable(dict(params)), text := io.StringIO())
    known = {"Commit": _commit(root), "Hardware": hardware(), **facts, "Versions": versions()}
    files = files.assign(file=files["file"].map(without_folders))
    return Provenance(
        pd.DataFrame(known.items(), columns=["fact", "value"]), files, text.getvalue()
    )


def provenance_section(made: Provenance) -> Section:
    facts = [TableColumn("fact", "Fact"), TableColumn("value", "Value")]
    blocks: list[Element] = [
        ReportTable("provenance", "What this run was made with.", made.facts, facts)
    ]
    if len(made.files):
        columns = [
            TableColumn("file", "File"),
            TableColumn("hash", "Hash is"),
            TableColumn("sha256", "sha256"),
        ]
        blocks.append(ReportTable("files", "The input files.", made.files, columns))
    return Section("Provenance", [*blocks, Code("Params", made.params_yaml)])
