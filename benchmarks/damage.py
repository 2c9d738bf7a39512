"""What a study of images ships, scored on kinds of damage that its fit has not seen."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import Result
from benchmarks.studies import checkout, repro, set_params
from humanprior.io.settings import read_yaml
from humanprior.study.experiments.rehearsal import CLEAN, CLEAN_ONLY, DAMAGED, RehearsalTables
from humanprior.study.keys import temperature_on

_PROMISES = {"coverage": 0.9, "target": "labels"}
_OF_IMAGENET = {
    "priors": {"main": {"kind": "centroid", "encoder": "resnet18"}},
    "main_prior": "main",
    "proxy_prior": None,
}


def _rehearsed(
    preset: str, model: str, limit: float, **changes: object
) -> tuple[RehearsalTables, str]:
    """Run a preset as far as its bundle, with one model, one seed and the methods that it needs."""
    with tempfile.TemporaryDirectory() as folder:
        project = checkout(Path(folder))
        params = read_yaml(project / "params.yaml")
        study = params["studies"][preset] | {"models": [model]} | changes
        study["shift"] = study["shift"] | {"models": []}
        study["skip"] = sorted(set(params["tune"]["methods"]) - {"hpc", "temperature", "auto"})
        split = params["split"] | {"seeds": params["split"]["seeds"][:1]}
        promises = params["ship"] | _PROMISES | {"max_error": limit}
        set_params(project, study=study, split=split, ship=promises)
        repro(project, f"ship@{preset}")
        tables = RehearsalTables.read(project / f"artifacts/{preset}/tables/rehearsal")
    assert tables is not None
    return tables, temperature_on(study["target"])


def _results(name: str, tables: RehearsalTables, baseline: str) -> Iterator[Result]:
    clean, damaged = tables.figures(CLEAN), tables.figures(DAMAGED)
    gain = 1 - damaged["nll"] / tables.figures(DAMAGED, baseline)["nll"]
    cost = clean["nll"] / tables.figures(CLEAN, CLEAN_ONLY)["nll"] - 1
    yield Result(f"{name}: NLL under damage", f"{-gain:+.1%}", baseline.capitalize())
    yield Result(f"{name}: NLL on clean images", f"{cost:+.1%}", "auto")
    for condition in (CLEAN, DAMAGED):
        ours, plain = (
            f"{1 - x['reviewed']:.0%} decided, with {x.get('kept_error', 0):.1%} errors; "
            f"sets of {x['set_size']:.2f} cover {x['coverage']:.1%}"
            for x in (tables.figures(condition), tables.figures(condition, CLEAN_ONLY))
        )
        yield Result(f"{name}: {condition} images", ours, f"With no damage in the fit: {plain}")


def damage() -> Iterator[Result]:
    for model, name in {"resnet56": "ResNet-56", "resnet20": "ResNet-20"}.items():
        yield from _results(name, *_rehearsed("cifar10-shift", model, 0.03))
    found = _rehearsed("imagenet-one-per-class", "resnet18", 0.1, **_OF_IMAGENET)
    yield from _results("ResNet-18 on ImageNet, 224 px", *found)
