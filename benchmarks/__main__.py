"""Run every benchmark and rewrite docs/benchmarks.md, or run those named and only print."""

import sys
from dataclasses import asdict

import pandas as pd

from benchmarks import (
    across_sets,
    crowd,
    crowd_scale,
    extraction,
    fitting,
    new_data,
    quality,
    reading,
    scale,
)
from benchmarks.common import ROOT
from humanprior.core.atomic import write_text
from humanprior.errors import reported, unknown
from humanprior.report.document import Block, Column, Section, Table
from humanprior.report.markdown import markdown
from humanprior.report.provenance import hardware, versions

_GROUPS = {
    "Quality": (quality.margins, quality.coverage, across_sets.across_sets),
    "Consensus": (crowd.labels, crowd.rounds, crowd.annotators),
    "New data": (new_data.new_data,),
    "Speed and size": (
        fitting.temperature_and_hpc,
        fitting.grid,
        quality.auto_speed,
        fitting.applying,
        scale.million_rows,
        scale.many_classes,
        scale.neighbours,
        scale.small_apply,
        crowd_scale.consensus_at_scale,
        reading.wide_csv,
        reading.long_csv,
        extraction.extraction,
    ),
}
_NOTES = {
    "Quality": (
        "NLL against CIFAR-10H votes on the cifar10 study, as a mean over its three backbones and "
        "five seeds. The peers get one row for each vote."
    ),
    "Consensus": (
        "The share of labels that are right, for one random draw of each item's votes. Majority "
        "ties count as fair draws. CROWDLAB runs with its defaults and with calibrate_probs, and "
        "the better counts. Where the votes name nobody, the peers take an item's first, second "
        "and third vote as annotators. Our model's defaults were chosen with all three real sets "
        "in view. ImageNet-16H's images are from its models' training set, which flatters every "
        "method that uses a model."
    ),
    "New data": "The page In production has the figures and their method.",
    "Speed and size": (
        "Each ratio is between times from one run; the short ones take turns, and count their best "
        "of three. A peer counts only where it reaches the same optimum. Except for auto and "
        "extraction, the data is random."
    ),
}
_PACKAGES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "probmetrics",
    "cleanlab",
    "crowd-kit",
    "torch",
    "timm",
    "zarr",
)


def main(names: list[str]) -> None:
    known = [run.__name__ for runs in _GROUPS.values() for run in runs]
    for name in set(names) - set(known):
        raise unknown("benchmark", name, known)
    sections = [
        Section(
            "How these were made",
            [f"Written by make benchmark, on {hardware()}, with {versions(_PACKAGES)}."],
        )
    ]
    columns = [Column(key, key.title()) for key in ("work", "target", "measured", "met")]
    for title, runs in _GROUPS.items():
        rows = []
        for result in (r for run in runs if run.__name__ in (names or known) for r in run()):
            print(
                f"{'met' if result.met else 'MISSED'}: {result.work}: {result.measured}", flush=True
            )
            rows.append(asdict(result) | {"met": "yes" if result.met else "no"})
        table: Block = Table(title, _NOTES[title], pd.DataFrame(rows), columns)
        sections.append(Section(title, [table]))
    if not names:
        write_text(ROOT / "docs/benchmarks.md", markdown("Benchmarks", sections))


if __name__ == "__main__":
    with reported():
        main(sys.argv[1:])
