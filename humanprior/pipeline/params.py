"""What every stage needs: params, the study's paths, and errors without a traceback."""

import functools
import gc
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, overload

from humanprior.errors import InputError, reported
from humanprior.io.settings import Settings, read_yaml, validate

T = TypeVar("T")
S = TypeVar("S", bound=Settings)

PARAMS = Path("params.yaml")
CODE = Path("artifacts/.code")


@functools.cache
def _params() -> Any:
    return read_yaml(PARAMS)


@overload
def param(key: str, kind: type[T]) -> T: ...
@overload
def param(key: str, kind: object) -> Any: ...
def param(key: str, kind: Any) -> Any:
    value = _params()
    for part in key.split("."):
        if not isinstance(value, dict) or part not in value:
            raise InputError(f"{PARAMS} has no {key}. Add it; docs/params.md lists the keys.")
        value = value[part]
    return validate(kind, value, str(PARAMS), key)


def some_params(key: str, kind: type[S]) -> S:
    """Those keys of a section that `kind` has."""
    section = param(key, dict[str, Any])
    return validate(
        kind, {k: section[k] for k in kind.model_fields if k in section}, str(PARAMS), key
    )


def project_root() -> Path:
    """The real project, also when DVC runs an experiment in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def work_folder() -> Path:
    """Partial downloads and extractions live here, outside DVC's outs, until they finish."""
    return project_root() / ".work"


@dataclass(frozen=True)
class Paths:
    """These mirror the outs in dvc.yaml."""

    study: str

    @classmethod
    def active(cls) -> "Paths":
        return cls(param("study.name", str))

    def data(self, *parts: str) -> Path:
        return Path("data", self.study, *parts)

    def artifacts(self, *parts: str) -> Path:
        return Path("artifacts", self.study, *parts)

    @property
    def inputs(self) -> Path:
        return Path(param("study.inputs", str))


def run(main: Callable[..., None]) -> None:
    with reported():
        main(*sys.argv[1:])
    # Collecting torch's many objects at exit would add half a second to a stage.
    gc.freeze()
