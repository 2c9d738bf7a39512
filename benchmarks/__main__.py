"""Run the benchmarks, and rewrite their sections of docs/appendix/benchmarks.md.

Name sections, such as Consensus, or single benchmarks, such as small_apply, to run only those.
"""

import sys
from dataclasses import asdict

import pandas as pd

from benchmarks import (
    across_sets,
    commands,
    crowd,
    crowd_annotators,
    crowd_scale,
    damage,
    extraction,
    fitting,
    images,
    judges,
    loop,
    new_data,
    per_class,
    quality,
    reading,
    scale,
    stops,
    studies,
    tasks,
)
from benchmarks.common import PAGE, Result
from docs.blocks import read_block, write_block
from humanprior.core.errors import reported, unknown
from humanprior.core.findings import warn
from humanprior.report.document import ReportTable, TableColumn
from humanprior.report.formats import markdown_text, to_markdown
from humanprior.report.provenance import hardware, versions

_GROUPS = {
    "Quality": (quality.margins, quality.coverage, across_sets.across_sets, tasks.auto_on_few_rows),
    "Consensus": (
        crowd.ten_crowds,
        crowd.weak_scores,
        crowd.known_labels,
        crowd.imagenet16h_labels,
        crowd.imagenet16h_rounds,
        crowd.cifar_labels,
        crowd.cifar_rounds,
        crowd_scale.million_answers,
    ),
    "Annotators": (crowd_annotators.annotators,),
    "Consensus with many classes": (crowd_scale.consensus_at_scale,),
    "Judges": (
        judges.grades,
        judges.ordinal_alpha,
        judges.labels,
        judges.estimates,
        judges.false_alarms,
    ),
    "Damage": (damage.damage,),
    "New data": (new_data.new_data,),
    "Rare classes": (per_class.rare_classes,),
    "Stops": (stops.stops,),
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
    ),
    "Fits and commands": (
        fitting.temperature_and_hpc,
        commands.compare_command,
        commands.intervals,
        commands.auto_command,
        commands.auto_on_every_row,
        commands.apply_to_csv,
    ),
    "Images": (
        extraction.extraction,
        images.adding_an_image,
        images.feeding_a_device,
        images.serving,
        images.predict_memory,
    ),
    "Experiments": (loop.experiments,),
    "Studies": (studies.imagenet_size, studies.digits),
}
_PACKAGES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "probmetrics",
    "cleanlab",
    "crowd-kit",
    "ppi-python",
    "torch",
    "timm",
    "onnxruntime",
    "openvino",
    "zarr",
)


def _publish(title: str, results: list[Result], is_whole: bool) -> None:
    """Rewrite a section's table. A run of a part of it replaces only its own rows."""
    rows = pd.DataFrame(map(asdict, results))
    columns = [TableColumn(key, key.title()) for key in ("work", "beside", "measured")]
    made = markdown_text(f"Measured on {hardware()}, with {versions(_PACKAGES)}.")
    new = f"{to_markdown(ReportTable(title, '', rows, columns))}\n{made}"
    if not is_whole:
        old = read_block(PAGE, title)
        if not old.endswith(made):
            warn(
                "benchmark",
                f"{title} was measured on another setup, and stays. Run that whole section.",
            )
            return
        by_work = {line.partition(" | ")[0]: line for line in new.splitlines()}
        new = "\n".join(by_work.get(line.partition(" | ")[0], line) for line in old.splitlines())
    write_block(PAGE, title, new)


def main(names: list[str]) -> None:
    known = [*_GROUPS, *(run.__name__ for runs in _GROUPS.values() for run in runs)]
    for name in set(names) - set(known):
        raise unknown("benchmark", name, known)
    for title, runs in _GROUPS.items():
        rows, is_whole = [], not names or title in names
        for result in (r for run in runs if is_whole or run.__name__ in names for r in run()):
            print(f"{result.work}: {result.measured}", flush=True)
            rows.append(result)
        if rows:
            _publish(title, rows, is_whole)


if __name__ == "__main__":
    with reported():
        main(sys.argv[1:])
