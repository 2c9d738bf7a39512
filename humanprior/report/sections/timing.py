"""Time and memory."""

from humanprior.report.document import ReportTable, Section, TableColumn
from humanprior.study.experiments import timing
from humanprior.study.experiments.results import Results


def section(results: Results) -> Section:
    rows = results.need(timing.TimingTables).timing
    columns = [
        TableColumn("classes", "Classes", ",d"),
        TableColumn("batch", "Batch", "d"),
        TableColumn("correction_ms", "Correction, ms", ".3f"),
        TableColumn("working_mb", "Working memory, MB", ".2f"),
        TableColumn("prior_mb", "Prior, MB", ".2g", on_page=False),
    ]
    caption = "Applying hpc with a dense prior, in NumPy on the CPU, in float32."
    if "backbone" in rows:
        first = rows.iloc[0]
        columns[3:3] = [
            TableColumn("forward_ms", "Forward pass, ms", ",.1f"),
            TableColumn("overhead", "Overhead", ".3%"),
        ]
        caption += (
            f" The forward pass is that of {first['backbone']} on {first['device']} in "
            f"{first['precision']}, with its own head in every row."
        )
    else:
        caption += " The share of a forward pass needs the model, so only the pipeline measures it."
    own = rows["classes"] == results.about.classes
    return Section("Cost", [ReportTable("timing", caption, rows, columns, own)])
