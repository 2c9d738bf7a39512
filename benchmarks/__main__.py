"""Run the benchmarks, and rewrite their sections of docs/benchmarks.md.

Name sections, such as Consensus, or single benchmarks, such as small_apply, to run only those.
"""

import re
import sys
from dataclasses import asdict

import pandas as pd

from benchmarks import (
    across_sets,
    crowd,
    crowd_scale,
    extraction,
    fitting,
    images,
    new_data,
    quality,
    reading,
    release,
    scale,
    studies,
)
from benchmarks.common import ROOT
from humanprior.errors import reported, unknown, warn
from humanprior.io.atomic import write_text
from humanprior.report.document import Element, ReportTable, Section, TableColumn
from humanprior.report.formats import markdown
from humanprior.report.provenance import hardware, versions

_GROUPS = {
    "Quality": (quality.margins, quality.coverage, across_sets.across_sets),
    "Consensus": (crowd.labels, crowd.rounds, crowd.annotators, crowd_scale.consensus_at_scale),
    "New data": (new_data.new_data,),
    "Speed and size": (
        fitting.grid,
        quality.auto_speed,
        fitting.applying,
        scale.million_rows,
        scale.many_classes,
        scale.neighbours,
        scale.small_apply,
        reading.wide_csv,
        reading.long_csv,
        extraction.extraction,
    ),
    "Fits and commands": (
        fitting.temperature_and_hpc,
        release.compare_command,
        release.auto_command,
        release.auto_on_every_row,
        release.apply_to_csv,
    ),
    "Images": (images.adding_an_image, images.decoding_ahead),
    "Studies": (studies.imagenet_size, studies.digits),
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
        "method that uses a model. The last three rows use random data."
    ),
    "Fits and commands": (
        "The data is random. The two fits count their best of three, and each command is a whole "
        "process that counts its best of two. The first release is commit 289d80b, run in turn "
        "with today's code."
    ),
    "Images": "The images are synthetic, and everything runs on the CPU.",
    "Studies": "Each is a whole dvc repro in a fresh copy. Memory is that of all its processes.",
    "New data": "The page In production has the figures and their method.",
    "Speed and size": (
        "Each ratio is between times from one run; the short ones take turns, and count their best "
        "of three. A peer counts only where it reaches the same optimum. Except for auto and "
        "extraction, the data is random."
    ),
}
_HEAD = "# Benchmarks\n\nThe command `make benchmark` writes this page."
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


def _sections(page: str) -> dict[str, str]:
    parts = re.split(r"(?m)^(?=## )", page)[1:]
    return {part[3:].partition("\n")[0]: part.strip() for part in parts}


def _publish(title: str, rows: list[dict[str, object]], is_whole: bool) -> None:
    """A part of a section replaces only its own rows."""
    columns = [TableColumn(key, key.title()) for key in ("work", "target", "measured", "met")]
    made = f"Measured on {hardware()}, with {versions(_PACKAGES)}."
    blocks: list[Element] = [ReportTable(title, _NOTES[title], pd.DataFrame(rows), columns), made]
    page = ROOT / "docs/benchmarks.md"
    sections = _sections(page.read_text(encoding="utf-8"))
    new = _sections(markdown("Benchmarks", [Section(title, blocks)]))[title]
    if not is_whole:
        old = sections.get(title, "")
        if not old.endswith(new.splitlines()[-1]):
            warn(f"{title} was measured on another setup, and stays. Run that whole section.")
            return
        by_work = {line.partition(" | ")[0]: line for line in new.splitlines()}
        new = "\n".join(by_work.get(line.partition(" | ")[0], line) for line in old.splitlines())
    sections[title] = new
    ordered = [sections[name] for name in _GROUPS if name in sections]
    write_text(page, "\n\n".join([_HEAD, *ordered]) + "\n")


def main(names: list[str]) -> None:
    known = [*_GROUPS, *(run.__name__ for runs in _GROUPS.values() for run in runs)]
    for name in set(names) - set(known):
        raise unknown("benchmark", name, known)
    for title, runs in _GROUPS.items():
        rows, is_whole = [], not names or title in names
        for result in (r for run in runs if is_whole or run.__name__ in names for r in run()):
            verdict = "met" if result.met else "MISSED"
            print(f"{verdict}: {result.work}: {result.measured}", flush=True)
            rows.append(asdict(result) | {"met": "yes" if result.met else "no"})
        if rows:
            _publish(title, rows, is_whole)


if __name__ == "__main__":
    with reported():
        main(sys.argv[1:])
