"""The folder that a study ships. docs/shipping.md describes its format."""

import json
from importlib.util import find_spec
from pathlib import Path

from humanprior.calibrators.base import Calibrator
from humanprior.decisions.review import ReviewThreshold
from humanprior.deploy.onnx_graph import export_onnx
from humanprior.errors import missing_extra, warn
from humanprior.experiments.recommend import recommend
from humanprior.experiments.results import Results
from humanprior.io.ownership import Kind
from humanprior.pipeline.params import MANIFEST, Paths, given
from humanprior.report.advice import Shipped, findings
from humanprior.report.card import card
from humanprior.report.folder import CALIBRATOR
from humanprior.study.study import Study

VERSION = 1
BUNDLE = Kind("bundle", label=(MANIFEST, '"has_model"'))


def scores_flag(model: str) -> str:
    return "probs" if model in (given("study.data.probs") or ()) else "logits"


def write_bundle(
    folder: Path,
    study: Study,
    results: Results,
    fitted: Calibrator | ReviewThreshold,
    shipped: Shipped,
) -> None:
    """Write every part of a bundle but `model/`."""
    rule = fitted if isinstance(fitted, ReviewThreshold) else None
    calibrator = fitted.calibrator if isinstance(fitted, ReviewThreshold) else fitted
    calibrator.findings_ = findings(results)
    fitted.save(folder / CALIBRATOR)
    choice = recommend(results.evaluation)
    reserved = len(study.splits[study.first_seed].conformal) if rule else 0
    if find_spec("onnx"):
        export_onnx(calibrator, folder / "calibrator.onnx")
    else:
        warn(f"The bundle has no calibrator.onnx. {missing_extra('onnx', 'onnx')}")
    manifest = {
        "version": VERSION,
        "study": study.name,
        "model": study.featured,
        "method": choice.method,
        "overridden": choice.reason == "override",
        "warnings": [finding.text for finding in results.evaluation.found],
        "classes": list(study.classes),
        "has_model": shipped.has_model,
    }
    texts = {
        MANIFEST: json.dumps(manifest, indent=1) + "\n",
        # bundle.json has the exact text of a name that holds a line break.
        "classes.txt": "".join(" ".join(name.splitlines()) + "\n" for name in study.classes),
        "card.md": card(results, shipped, len(study.sample) - reserved, rule),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def find_bundle(paths: Paths, results: Results) -> Shipped | None:
    """None in a project with no ship stage, or if the bundle is of another recommendation."""
    folder = paths.artifacts("bundle")
    if not (folder / MANIFEST).is_file():
        return None
    held = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    model, method = results.about.featured, recommend(results.evaluation).method
    if (held["model"], held["method"]) != (model, method):
        return None
    return Shipped(folder, scores_flag(model), held["has_model"])
