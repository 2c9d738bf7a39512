"""What every stage needs: the params that it declares, the study's paths, and a guarded run.

DVC files a stage's outputs under the params and deps that dvc.yaml lists, as they are when the
command ends. So `run` lets a stage read no other params, and fails if either changes meanwhile.
"""

import functools
import gc
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_origin, overload

from humanprior.core.errors import InputError, listing, reported
from humanprior.core.findings import accept
from humanprior.io.atomic import checksum, remove, replacing
from humanprior.io.settings import Count, Positive, Settings, parse_yaml, read_yaml, validate
from humanprior.pipeline.versions import PINS, differences, read_pins

T = TypeVar("T")
S = TypeVar("S", bound=Settings)

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
MANIFEST = "bundle.json"
CHECKSUMS = "artifacts/.checksums"
# The study's name is in each stage's name. The others cannot change what a stage writes.
_FREE_KEYS = ("study.name", "download", "cluster")
# No result comes from these, and they may appear at any time.
_IGNORED = {"__pycache__", ".DS_Store", ".git"}


class Download(Settings):
    timeout_s: Positive = 60
    attempts: Count = 4


class Cluster(Settings):
    scheduler: str | None = None


@dataclass(frozen=True)
class Stage:
    """One stage of dvc.yaml, for one model if it has a matrix of them. The key "" is every key."""

    name: str
    model: str
    keys: list[str]
    deps: list[str]
    outs: list[str]

    def values(self, params: Any) -> list[Any]:
        return [value_at(params, key) for key in self.keys]


def listed_paths(entries: list[Any]) -> list[str]:
    """List the paths of deps or outs, any of which may carry options."""
    return [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]


def _keys_in(entries: list[Any]) -> list[str]:
    """List the keys of params.yaml in a stage's `params:`."""
    by_file = [{str(PARAMS): [x]} if isinstance(x, str) else x for x in entries]
    return [key for x in by_file if str(PARAMS) in x for key in x[str(PARAMS)] or [""]]


def stages_of(pipeline: Any, params: Any) -> Iterator[Stage]:
    """Expand dvc.yaml's stages for the active study."""
    study = {key: value_at(params, f"study.{key}") for key in ("name", "inputs")}
    for name, entry in pipeline["stages"].items():
        deps, keys = listed_paths(entry.get("deps", [])), _keys_in(entry.get("params", []))
        outs = listed_paths([*entry.get("outs", []), *entry.get("metrics", [])])
        models = entry.get("matrix", {}).get("m", [""])
        if isinstance(models, str):
            models = value_at(params, models.strip("${}")) or []
        for model in models:
            names = {"item.s": study["name"], "item.m": model, "study.inputs": study["inputs"]}
            yield Stage(
                name, model, *([_filled(x, names) for x in xs] for xs in (keys, deps, outs))
            )


def _filled(text: str, names: dict[str, Any]) -> str:
    for name, value in names.items():
        text = text.replace(f"${{{name}}}", str(value))
    return text


# The stage that this process runs, once `run` has started it.
_running: list[Stage] = []


def running_stage() -> Stage:
    """Return the stage that this process runs. A script that is none has no deps and no outs."""
    return _running[0] if _running else Stage("", "", [], [], [])


@functools.lru_cache(maxsize=1)
def _parsed(content: bytes) -> Any:
    return parse_yaml(content, str(PARAMS))


@functools.cache
def _params() -> Any:
    return _parsed(PARAMS.read_bytes()) if PARAMS.is_file() else read_yaml(PARAMS)


def value_at(params: Any, key: str) -> Any:
    """What params.yaml has under a dotted key, or None."""
    for part in filter(None, key.split(".")):
        params = params.get(part) if isinstance(params, dict) else None
    return params


def given(key: str) -> Any:
    """Every read of params.yaml goes through here."""
    for stage in _running:
        if not any(not x or f"{key}.".startswith(f"{x}.") for x in (*stage.keys, *_FREE_KEYS)):
            raise InputError(
                f"The stage {stage.name} reads {key}, so list that under its `params:` in "
                f"{PIPELINE}."
            )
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
    """These mirror the outs in dvc.yaml. One of several questions has a folder inside each."""

    study: str
    folder: str = ""

    @classmethod
    def active(cls) -> "Paths":
        return cls(param("study.name", str))

    def data(self, *parts: str) -> Path:
        return Path("data", self.study, *parts)

    def artifacts(self, *parts: str) -> Path:
        return Path("artifacts", self.study, *parts)

    def outputs(self, model: str) -> Path:
        return self.artifacts("outputs", f"{model}.zarr")

    def tables(self, experiment: str) -> Path:
        return self.artifacts("tables", experiment, self.folder)

    def file(self, *parts: str) -> Path:
        """Name an out that is one file. The files of several questions are joined afterwards."""
        path = self.artifacts(*parts)
        return path.with_name(f"{self.folder}.{path.name}") if self.folder else path

    @property
    def rows(self) -> Path:
        return self.data("sample.zarr", self.folder)

    @property
    def priors(self) -> Path:
        return self.artifacts("priors", self.folder)

    @property
    def calibrators(self) -> Path:
        return self.artifacts("calibrators", self.folder)

    @property
    def bundle(self) -> Path:
        return self.artifacts("bundle", self.folder)

    @property
    def report(self) -> Path:
        return Path("reports", self.study, self.folder)

    @property
    def sample(self) -> Path:
        return self.artifacts("sample.zarr", self.folder)

    @property
    def splits(self) -> Path:
        return self.artifacts("splits.zarr", self.folder)

    @property
    def damaged(self) -> Path:
        return self.artifacts("damaged.zarr")

    @property
    def inputs(self) -> Path:
        return Path(param("study.inputs", str))


def leave_empty(folder: Path) -> None:
    """Write the output of a stage that has nothing to do. DVC would warn of an empty folder."""
    with replacing(folder) as draft:
        draft.mkdir()
        (draft / "empty.txt").write_bytes(b"This study has nothing to store here.\n")


def _verify_models(stage: Stage, stages: list[Stage]) -> None:
    """Make sure that each model's outputs are the ones whose checksums the stage depends on."""
    folders = tuple(f"{dep}/" for dep in stage.deps if dep.startswith(CHECKSUMS))
    for file in (Path(out) for other in stages for out in other.outs if out.startswith(folders)):
        if not file.is_file():
            raise InputError(f"{file} is missing. Run `dvc repro`, and commit {CHECKSUMS}.")
        expected, name = file.read_text(encoding="utf-8").split()
        if not Path(name).exists():
            # `dvc repro --pull` fetches only what a stage lists by name.
            subprocess.run([sys.executable, "-m", "dvc", "pull", name], check=False)
        if checksum(Path(name)) != expected:
            raise InputError(f"{name} is missing, or differs from {file}. Run `dvc repro`.")


def check_project(pipeline: Any) -> None:
    """Refuse a project that was written for other versions, under which DVC would file results."""
    if "intake" not in pipeline["stages"]:
        raise InputError("An older humanprior wrote this project. Run `humanprior init .`.")
    if PINS in pipeline["stages"]["intake"]["deps"] and (
        found := differences(read_pins(Path(PINS)))
    ):
        raise InputError(
            f"This environment differs from {PINS}: {'; '.join(found)}. Install the pinned "
            "versions, or run `humanprior init .` to pin these, which reruns the stages."
        )


def _start(name: str, model: str) -> None:
    """Find this script's stage in dvc.yaml. A script that is no stage may read any key."""
    pipeline = read_yaml(PIPELINE) if PIPELINE.is_file() else {"stages": {}}
    if name not in pipeline["stages"]:
        return
    check_project(pipeline)
    stages = list(stages_of(pipeline, _params()))
    stage = next((x for x in stages if (x.name, x.model) == (name, model)), None)
    # DVC fills in the study's name and models once, when it starts.
    ours = "-".join(filter(None, [str(given("study.name")), model]))
    group, _, theirs = os.environ.get("DVC_STAGE", "").partition("@")
    if stage is None or (group == name and theirs not in ("", ours)):
        raise InputError(f"The study in {PARAMS} no longer has this stage. Run `dvc repro` again.")
    _verify_models(stage, stages)
    _running.append(stage)


def _file_states(stage: Stage) -> set[tuple[str, int, int]]:
    """List each file of the stage's deps, with its size and the time of its last change."""
    files = (x for dep in map(Path, stage.deps) for x in (dep, *dep.rglob("*")) if x.is_file())
    found = ((str(x), x.stat()) for x in files if not _IGNORED & set(x.parts))
    return {(name, status.st_size, status.st_mtime_ns) for name, status in found}


def _check_end(stage: Stage, before: set[tuple[str, int, int]]) -> None:
    """Remove the outputs if their params or deps have changed, since DVC would record the new."""
    changed = sorted({name for name, *_ in before ^ _file_states(stage)})
    if stage.values(_parsed(PARAMS.read_bytes())) != stage.values(_params()):
        changed.append(str(PARAMS))
    if changed:
        for out in stage.outs:
            remove(Path(out))
        raise InputError(
            f"{listing(changed)} changed while {stage.name} ran. Run `dvc repro` again."
        )


def write_checksums(_model: str) -> None:
    """Write each out of the running stage: the checksum of the matching one of its last deps."""
    (stage,) = _running
    for dep, out in zip(stage.deps[-len(stage.outs) :], stage.outs, strict=True):
        with replacing(Path(out)) as draft:
            draft.write_bytes(f"{checksum(Path(dep))}  {dep}\n".encode())


def _accepted() -> list[str]:
    """List the findings that may not stop this stage. It must list `accept` among its params."""
    if not any("accept" in stage.keys for stage in _running):
        return []
    anyway = ["class-order"] if value_at(_params(), "ship.anyway") else []
    return [*validate(list[str], given("accept") or [], str(PARAMS), "accept"), *anyway]


def run(main: Callable[..., None], guarded: bool = True) -> None:
    """Run a stage's script, and report bad input without a traceback."""
    with reported():
        if guarded:
            _start(Path(sys.argv[0]).stem, "".join(sys.argv[1:2]))
        states = [(stage, _file_states(stage)) for stage in _running]
        with accept(*_accepted()):
            main(*sys.argv[1:])
        # Collecting torch's many objects at exit would add half a second to a stage.
        gc.freeze()
        for stage, before in states:
            _check_end(stage, before)
