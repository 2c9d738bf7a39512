"""Read typed settings, so that a mistyped key or a bad value is an error that names it."""

import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from humanprior.core.errors import InputError
from humanprior.io.private import refuse_credentials

# Names become paths, stage names and shell words, so they are kept plain.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_+-]*$")]
Count = Annotated[int, Field(ge=1, strict=True)]
Share = Annotated[float, Field(ge=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                fix = (
                    f"Did you mean {close[0]!r}?"
                    if close
                    else f"Use: {', '.join(cls.model_fields)}."
                )
                raise ValueError(f"unknown key {key!r}. {fix}")
        if not isinstance(values, Mapping):
            return values
        return {k: v for k, v in values.items() if v is not None or not cls._null_is_default(k)}

    @classmethod
    def _null_is_default(cls, key: str) -> bool:
        """Where null is no value of its own, it is the same as leaving the key out."""
        field = cls.model_fields[key]
        return not field.is_required() and type(None) not in get_args(field.annotation)


def _keys_along(value: Any, problem: Any) -> list[str]:
    """List the keys that lead to a problem. pydantic also names the kinds that it tried."""
    keys = []
    for step in problem["loc"]:
        if step in (value if isinstance(value, Mapping) else ()) or (
            isinstance(value, list) and isinstance(step, int)
        ):
            keys.append(str(step))
            value = value[step]
    return [*keys, str(problem["loc"][-1])] if problem["type"] == "missing" else keys


def validate(kind: Any, value: Any, source: str, key: str = "") -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        lines = []
        for problem in error.errors()[:10]:
            place = ".".join(filter(None, [key, *_keys_along(value, problem)])) or "the top level"
            shown = "" if isinstance(problem["input"], Mapping) else f" is {problem['input']!r}"
            lines.append(f"  {place}{shown}: {problem['msg'].removeprefix('Value error, ')}")
        raise InputError("\n".join([f"{source} has bad settings:", *lines])) from None


def parse_yaml(source: Path | str | bytes, name: str) -> Any:
    """Read YAML 1.2, as DVC does: `1e-3` is a number, `no` is text, and a key cannot repeat."""
    try:
        values = YAML(typ="safe").load(source)
    except (OSError, YAMLError) as error:
        # The error may quote the line.
        refuse_credentials(str(error), name)
        raise InputError(f"Cannot read {name}: {error}") from error
    refuse_credentials(values, name)
    return values


def read_yaml(path: Path) -> Any:
    """Read a YAML file."""
    return parse_yaml(path, str(path))


def check_watched(inputs: Path, files: Iterable[Path]) -> None:
    """Refuse files of `inputs` that lie behind a link to a folder outside it.

    DVC follows a link to a file, but never looks into a linked folder.
    """
    top = Path(os.path.abspath(inputs))
    holders = {Path(os.path.abspath(folder)) for folder in {file.parent for file in files}}
    for folder in sorted(holders.union(*(holder.parents for holder in holders))):
        is_link = top in folder.parents and folder.is_symlink()
        if is_link and not folder.resolve().is_relative_to(top.resolve()):
            raise InputError(
                f"{folder} is a link to a folder, and DVC would not notice a change in it. Remove "
                f"the link and link each file, as `cp -rs {folder.resolve()} {folder}` does. Or "
                "set study.inputs to a folder that holds the files themselves."
            )


def local_path(inputs: Path, name: str) -> Path:
    """Find a user's file or folder. It must be in `inputs`, the one place that DVC watches."""
    path = Path(os.path.normpath(inputs / name))
    if not Path(os.path.abspath(path)).is_relative_to(os.path.abspath(inputs)):
        raise InputError(
            f"{name} is outside {inputs}, so a change to it would go unnoticed. "
            "Move it there, or set study.inputs to a folder that holds it."
        )
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Local paths are relative to study.inputs ({inputs})."
        )
    # A folder is read through its entries.
    check_watched(inputs, path.iterdir() if path.is_dir() else [path])
    return path


def local_files(inputs: Path, names: str | list[str] | None) -> list[str]:
    """Apply `local_file` to a setting that names any number of files."""
    return [
        local_file(inputs, name) for name in ([names] if isinstance(names, str) else names or [])
    ]


def local_file(inputs: Path, name: str) -> str:
    """Apply `local_path` to a name that may end in `::SELECTOR`."""
    file, *selector = name.partition("::")
    return "".join([str(local_path(inputs, file)), *selector])
