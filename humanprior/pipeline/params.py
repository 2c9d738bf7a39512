"""What every stage needs: params, the study's paths, and errors without a traceback."""

import functools
import gc
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_origin, overload

from humanprior.errors import reported
from humanprior.io.settings import Settings, read_yaml, validate

T = TypeVar("T")
S = TypeVar("S", bound=Settings)

PARAMS = Path("params.yaml")
MANIFEST = "bundle.json"


@functools.cache
def _params() -> Any:
    return read_yaml(PARAMS)


def value_at(params: Any, key: str) -> Any:
    """What params.yaml has under a dotted key, or None."""
    for part in key.split("."):
        params = params.get(part) if isinstance(params, dict) else None
    return params


def given(key: str) -> Any:
    """Every read of params.yaml goes through here."""
    return value_at(_params(), key)


@overload
def param(key: str, kind: type[T]) -> T: ...
@overload
def param(key: str, kind: object) -> Any: ...
def param(key: str, kind: Any) -> Any:
    """A section or a key. A missing one is empty, so that a section takes its defaults."""
    value = given(key)
    if value is None and (get_origin(kind) is dict or isinstance(kind, type(Settings))):
        value = {}
    return validate(kind, value, str(PARAMS), key)


def some_params(key: str, kind: type[S]) -> S:
    """Those keys of a section that `kind` has."""
    values = {name: given(f"{key}.{name}") for name in kind.model_fields}
    return validate(kind, {k: v for k, v in values.items() if v is not None}, str(PARAMS), key)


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
