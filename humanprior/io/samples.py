"""Store a `Sample`, and a model's `Outputs`, as Zarr."""

from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from humanprior.core.errors import InputError
from humanprior.core.findings import Finding
from humanprior.data.checks import check_votes
from humanprior.data.parts import Judges
from humanprior.data.sample import Outputs, Sample, no_scores
from humanprior.data.targets import Answers, TargetKind
from humanprior.io.atomic import replacing
from humanprior.io.store import Store, add_array, create_group

# The fields of a sample that are stored as attributes, and those that are plain arrays.
_VALUES = (
    "classes",
    "feature_names",
    "opinion_names",
    "dropped",
    "kind",
    "simulated_votes",
    "joined_by_id",
)
_ARRAYS = (
    *("features", "labels", "groups", "weights", "ids", "severity", "scored_only"),
    *("group_hashes", "class_groups", "train_votes", "train_vote_labels", "has_verdict"),
)
# Each field of `Outputs`, and its array in a store.
_OUTPUTS = {"logits": "test_logits", "features": "test_features"} | {
    name: name for name in ("train_features", "train_labels", "class_embeddings")
}


def _write_group(path: Path, kind: str, arrays: dict[str, Any], attributes: dict[str, Any]) -> None:
    create_group(path, kind, attributes)
    for name, values in arrays.items():
        if values is not None:
            add_array(path / name, values)


def write_sample(path: Path, sample: Sample) -> None:
    arrays = {name: getattr(sample, name) for name in _ARRAYS}
    arrays["logits"] = sample.logits if sample.has_scores and not sample.outputs else None
    arrays["votes"] = None if sample.votes is None else sample.votes.toarray()
    arrays |= {f"opinion_{number}": values for number, values in enumerate(sample.opinions)}
    if sample.answers:
        arrays |= {f"answer_{name}": values for name, values in sample.answers.arrays().items()}
    arrays |= {f"annotators_{name}": values for name, values in (sample.annotators or {}).items()}
    attributes = {name: getattr(sample, name) for name in _VALUES} | {
        "rows": len(sample),
        "judges": sample.judges,
        "group_names": sample.group_names,
        "findings": [(finding.code, finding, finding.stops) for finding in sample.findings],
        "annotators": list(sample.annotators or ()),
        "models": list(sample.outputs),
    }
    with replacing(path) as draft:
        _write_group(draft, "sample", arrays, attributes)
        for model, outputs in sample.outputs.items():
            own = {stored: getattr(outputs, name) for name, stored in _OUTPUTS.items()}
            _write_group(draft / f"outputs_{model}", "outputs", own, {"role": outputs.role})


def read_logits(store: Store, key: str) -> Any:
    """Read a set's logits. A data set with only some of a head's classes gets their columns."""
    logits, columns = store.read(f"{key}_logits"), store.read("head_columns")
    return logits if logits is None or columns is None else logits[:, columns]


def read_outputs(path: Path) -> Outputs:
    """The logits are read at once, and the embeddings when they are needed."""
    store = Store(path, "outputs")
    arrays = {name: store[stored] for name, stored in _OUTPUTS.items() if stored in store}
    return Outputs(store.attributes["role"], **arrays | {"logits": read_logits(store, "test")})


def read_sample(path: Path) -> Sample:
    store = Store(path, "sample")
    stored = store.attributes
    if stored["kind"] not in get_args(TargetKind):
        raise InputError(f"{path} has targets of the kind {stored['kind']!r}. Upgrade humanprior.")
    values: dict[str, Any] = {
        name: tuple(x) if isinstance(x := stored[name], list) else x for name in _VALUES
    }
    values |= {name: store.read(name) for name in _ARRAYS}
    if "votes" in store:
        values["votes"] = check_votes(store["votes"], None)
    if "answer_item" in store:
        arrays = {field.name: store.read(f"answer_{field.name}") for field in fields(Answers)[1:]}
        values["answers"] = Answers(values["votes"].shape, **arrays)
    sample = Sample(
        store.read("logits") if "logits" in store else no_scores(stored["rows"]),
        opinions=tuple(store.read(f"opinion_{i}") for i in range(len(stored["opinion_names"]))),
        findings=tuple(Finding(*finding) for finding in stored["findings"]),
        annotators={name: store.read(f"annotators_{name}") for name in stored["annotators"]}
        or None,
        group_names=tuple(stored.get("group_names", ())),
        judges=Judges.stored(stored.get("judges")),
        **values,
    )
    outputs = {model: read_outputs(path / f"outputs_{model}") for model in stored["models"]}
    return sample.with_outputs(outputs) if outputs else sample
