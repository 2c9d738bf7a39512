"""The `humanprior` command."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from typer import Option

from humanprior.calibrators.methods import METHODS, make_calibrator
from humanprior.cli import options as o
from humanprior.core import container
from humanprior.core.atomic import replacing
from humanprior.core.blocks import join
from humanprior.errors import InputError, reported
from humanprior.evaluation import score_sample
from humanprior.io.inputs import Files, read_array
from humanprior.loading import load
from humanprior.priors.embedding import neighbour_prior
from humanprior.priors.human import human_prior
from humanprior.priors.prior import Prior, as_prior

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _read_prior(name: str) -> Prior:
    return load(name) if container.holds_ours(Path(name)) else Prior(read_array(name))


@app.command()
def fit(
    out: Annotated[Path, Option()],
    logits: o.Logits = None,
    probs: o.Probs = None,
    labels: o.Labels = None,
    votes: o.Votes = None,
    features: o.Features = None,
    prior: o.PriorFile = None,
    method: Annotated[str, Option(help=", ".join(METHODS))] = "hpc",
    target: o.Target = None,
    settings: o.Settings = None,
) -> None:
    """Fit a calibrator on held-out rows."""
    given = {} if prior is None else {"prior": _read_prior(prior)}
    calibrator = make_calibrator(method, target=target, **given, **o.parse_settings(settings))
    calibrator._fit_sample(Files(logits, probs, labels, votes, features).sample()).save(out)
    print(f"Saved {out}.")


@app.command()
def apply(
    calibrator: Path,
    out: Annotated[Path, Option()],
    logits: o.Logits = None,
    probs: o.Probs = None,
    features: o.Features = None,
) -> None:
    """Write calibrated probabilities."""
    fitted = load(calibrator)
    sample = Files(logits, probs, features=features).sample(fitted._class_names)
    fitted._check_fits(sample)
    with replacing(out) as draft, draft.open("wb") as file:
        np.save(file, join(fitted._probability_blocks(sample)))


@app.command()
def evaluate(
    calibrator: Path | None = None,
    logits: o.Logits = None,
    probs: o.Probs = None,
    labels: o.Labels = None,
    votes: o.Votes = None,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """Score predictions against labels and votes."""
    sample = Files(logits, probs, labels, votes).sample()
    figures = score_sample(sample, load(calibrator) if calibrator else None).summary()
    print(json.dumps(figures) if as_json else "\n".join(f"{k:20}{v:g}" for k, v in figures.items()))


@app.command()
def compare(
    out: Annotated[Path, Option()],
    logits: o.Logits = None,
    probs: o.Probs = None,
    labels: o.Labels = None,
    votes: o.Votes = None,
    features: o.Features = None,
    prior: o.PriorFile = None,
    target: o.Target = None,
    calibration_share: float = 0.1,
) -> None:
    """Compare all methods on your outputs, and write a report."""
    import pandas as pd

    from humanprior.experiments import comparison
    from humanprior.io.settings import read_yaml
    from humanprior.io.template import template
    from humanprior.report.provenance import provenance
    from humanprior.report.render import write_report
    from humanprior.report.sections.results import main_table_text

    sample = Files(logits, probs, labels, votes, features).sample()
    given = as_prior(_read_prior(prior), sample.n_classes) if prior else None
    params = read_yaml(template("params.yaml"))
    chosen = sample.choose_target(target)
    tables = comparison.compare("model", sample, given, chosen, calibration_share, params)
    write_report(tables | provenance({}, pd.DataFrame(), {}, Path()), out)
    print(main_table_text(tables))


@app.command()
def prior(
    out: Annotated[Path, Option()],
    votes: o.Votes = None,
    labels: o.Labels = None,
    features: o.Features = None,
) -> None:
    """Build a class-confusion prior."""
    if (votes is None) == (features is None or labels is None):
        raise InputError("Give --votes, or --features with --labels.")
    arrays = Files(labels=labels, votes=votes, features=features).arrays()
    (human_prior if votes else neighbour_prior)(**arrays).save(out)


def main() -> None:
    with reported():
        app()
