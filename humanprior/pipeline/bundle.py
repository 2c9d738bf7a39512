"""The folder that a study ships. docs/shipping.md describes its format."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from humanprior.core.errors import missing_extra
from humanprior.core.findings import warn
from humanprior.data.questions import Questions
from humanprior.decisions.base import decisions_of
from humanprior.decisions.per_question import as_one
from humanprior.decisions.review import ReviewThreshold
from humanprior.deploy.onnx_graph import export_onnx
from humanprior.io.atomic import write_text
from humanprior.io.ownership import Kind
from humanprior.io.store import Store
from humanprior.metrics.scores import SUFFIX
from humanprior.pipeline.inputs import asked_precision, has_images
from humanprior.pipeline.params import MANIFEST, Paths, given
from humanprior.report.advice import Shipped
from humanprior.report.card import card
from humanprior.report.folder import CALIBRATOR
from humanprior.study.experiments.rehearsal import CLEAN, DAMAGED, RehearsalTables
from humanprior.study.experiments.results import Results
from humanprior.study.keys import UNCALIBRATED
from humanprior.study.shipping import Fitted
from humanprior.study.study import Study
from humanprior.vision.specs import (
    BUILT_FROM,
    DESCRIPTION,
    INPUTS,
    NETWORK,
    PROBE,
    SCORING,
    Scoring,
    read_spec,
)

VERSION = 1
_OF_DECISIONS = ["kept_error", "coverage", "set_size"]
BUNDLE = Kind("bundle", label=(MANIFEST, '"has_model"'))


def shipped_at(folder: Path, paths: Paths, model: str) -> Shipped:
    kinds = (kind for kind in ("probs", "verdicts") if model in (given(f"study.data.{kind}") or ()))
    return Shipped(folder, next(kinds, "logits"), has_images(paths))


def _write_calibrator(folder: Path, fitted: Any) -> None:
    fitted.save(folder / CALIBRATOR)
    if find_spec("onnx"):
        export_onnx(fitted, folder / "calibrator.onnx")
    else:
        warn("no-onnx", f"The bundle has no calibrator.onnx. {missing_extra('onnx', 'onnx')}")


def join_bundles(paths: Paths, fitted: Questions[Fitted]) -> None:
    """Put one calibrator for all questions above the bundle of each."""
    _write_calibrator(paths.bundle, as_one(fitted))
    manifest = {"version": VERSION, "study": paths.study, "has_model": False, "classes": []}
    manifest["questions"] = dict(fitted.folders().parts)
    write_text(paths.bundle / MANIFEST, json.dumps(manifest, indent=1) + "\n")


def write_bundle(
    folder: Path,
    study: Study,
    results: Results,
    fitted: Fitted,
    shipped: Shipped,
) -> None:
    """Write every part of a bundle but `model/`."""
    _write_calibrator(folder, fitted)
    choice, decisions = results.recommendation, decisions_of(fitted)
    reserved = len(study.splits[study.first_seed].sides(bool(decisions))[1])
    manifest = {
        "version": VERSION,
        "study": study.name,
        "model": study.featured,
        "method": choice.shipped,
        "method_for_clean": choice.method,
        "reason": choice.reason,
        "overridden": choice.reason == "override",
        "warnings": results.findings,
        "classes": list(study.classes),
        "has_model": shipped.has_model,
    }
    texts = {
        MANIFEST: json.dumps(manifest, indent=1) + "\n",
        # bundle.json has the exact text of a name that holds a line break.
        "classes.txt": "".join(" ".join(name.splitlines()) + "\n" for name in study.classes),
        "card.md": card(results, shipped, len(study.sample) - reserved, decisions),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def write_figures(paths: Paths, results: Results, fitted: Fitted) -> None:
    """Write what DVC shows of the shipped method and the raw model, against the study's target.

    The figures are the study's, from scored rows: metrics are means over seeds, and the bins are
    the first seed's. The review share is that of the rows on which the threshold was set. Other
    figures of decisions, and those under damage, are the rehearsal's.
    """
    tables, about = results.evaluation, results.about
    method = results.recommendation.method
    summary = tables.summary[tables.summary["backbone"] == about.featured]
    bins = tables.reliability[tables.reliability["against"] == about.target]
    metrics: dict[str, str | float] = {"method": results.recommendation.shipped}
    for prefix, row in {"": method, "raw_": UNCALIBRATED}.items():
        means = summary[summary["method"] == row].set_index("metric")["mean"]
        for name in (x + SUFFIX[about.target] for x in ("nll", "ece", "accuracy")):
            metrics[prefix + name] = round(float(means[name]), 5)
        # DVC draws a line for each file, and cannot split one file's rows by a column.
        line = bins.loc[bins["method"] == row, ["method", "confidence", "outcome"]].dropna()
        write_text(paths.file("shipped", f"{prefix}reliability.csv"), line.to_csv(index=False))
    for rule in decisions_of(fitted):
        if isinstance(rule, ReviewThreshold):
            metrics["review_share"] = round(rule.reviewed_, 5)
    metrics["error"] = round(1 - float(metrics["accuracy" + SUFFIX[about.target]]), 5)
    if expected := results.get(RehearsalTables):
        for prefix, condition in {"": CLEAN, "damaged_": DAMAGED}.items():
            figures = expected.figures(condition).drop(["rows"], errors="ignore")
            own = figures if prefix else figures.reindex(_OF_DECISIONS).dropna()
            metrics |= {f"{prefix}{name}": round(float(x), 5) for name, x in own.items()}
    write_text(paths.file("shipped", "metrics.json"), json.dumps(metrics, indent=1))


def write_model(paths: Paths, model: str, folder: Path) -> None:
    """Fill a bundle's `model` folder with all that scoring new images takes."""
    weights = paths.data("weights", model)
    spec, outputs = read_spec(weights), Store(paths.outputs(model), "outputs")
    precision = outputs.attributes["hardware"][0]["precision"]
    # The machine that serves the bundle may have the bfloat16 that this one could not use.
    precision = "auto" if precision == "float32" and asked_precision() == "auto" else precision
    shutil.copytree(weights, folder / NETWORK, copy_function=shutil.copyfile)
    # Other inputs, such as votes, stay behind.
    for file in json.loads((weights / DESCRIPTION).read_text())[BUILT_FROM]:
        copy = folder / INPUTS / file
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(paths.inputs / file, copy)
    if spec.probe:
        (folder / PROBE).write_bytes(save({"probe": outputs["probe"][:].copy(order="C")}))
    columns = outputs.read("head_columns")
    images = Store(paths.data("images.zarr"), "images").attributes
    scoring = Scoring(
        as_stored=images.get("as_stored", False),
        white=images.get("white"),
        head_columns=None if columns is None else columns.tolist(),
        precision=precision,
        # A study ships no calibrator that needs a second model.
        own_features=True,
    )
    (folder / SCORING).write_text(scoring.model_dump_json(indent=1))
