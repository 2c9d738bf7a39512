"""The main table."""

from dataclasses import replace

from humanprior.report import advice, facts
from humanprior.report.document import Element, ReportTable, Section, TableColumn
from humanprior.report.formats import to_terminal
from humanprior.study.experiments.results import Results
from humanprior.study.keys import UNCALIBRATED, temperature_on
from humanprior.study.recommend import ONLY_FOR_PAPER

_MAIN = ("accuracy", "nll_human", "nll", "ece")
_OTHERS = (
    "ece_human",
    "ece_debiased",
    "ece_classwise",
    "brier",
    "brier_human",
    "kl_human",
    "aurc",
    "rps",
    "rps_human",
    "grade_error",
    "grade_error_human",
)


def main_table(results: Results, backbone: str, name: str) -> ReportTable:
    about = results.about
    loss = facts.NLL[about.target]
    spread = facts.means(results, backbone, "sd")[[loss]].add_suffix("_sd")
    gains = facts.gains(results, about.target, backbone=backbone)[
        ["gain", "low", "high", "p_value"]
    ]
    data = facts.means(results, backbone).join(spread).join(gains).reset_index()
    # Seeds share their rows, so the page's one measure of uncertainty is the interval over rows.
    columns = [
        TableColumn("method", "Method"),
        *(replace(column, spread=None) for column in facts.metric_columns(data, *_MAIN)),
        TableColumn("gain", f"Gain on {about.target}", "+.1%", interval=("low", "high")),
        TableColumn(f"{loss}_sd", "SD of NLL over seeds", ".4f", on_page=False),
        TableColumn("p_value", "p over seeds", ".1g", on_page=False),
    ]
    overall = backbone == about.overall
    caption = (
        "The mean over backbones." if overall and backbone != about.featured else f"{backbone}."
    )
    return ReportTable(name, caption, data, columns, facts.worth_showing(results, data["method"]))


def _decided(results: Results, table: ReportTable) -> ReportTable:
    """Mark the recommended row of the featured backbone's table."""
    chosen = facts.recommended(results)
    methods = list(table.data["method"])
    shown = [f"{method} (recommended)" if method == chosen else method for method in methods]
    return replace(
        table,
        data=table.data.assign(shown=shown),
        columns=[TableColumn("shown", "Method"), *table.columns[1:]],
        marked=methods.index(chosen),
    )


def _tables(results: Results) -> list[ReportTable]:
    """Make a table for each backbone, and one for their mean. The page has the featured one."""
    about, tables = results.about, []
    for name in results.evaluation.summary["backbone"].unique():
        table = main_table(results, name, "main" if name == about.overall else f"main-{name}")
        is_featured = name == about.featured
        tables.append(_decided(results, table) if is_featured else replace(table, on_page=False))
    return tables


def _targets(results: Results) -> list[str]:
    """Say what matching one target leaves unknown about the other, or costs on it."""
    about = results.about
    if not about.has_votes:
        return ["This study has no votes, so it says nothing about agreement with people."]
    if not about.has_labels or about.target != "votes":
        return []
    error, method = facts.means(results, about.featured)["ece"], facts.recommended(results)
    return [
        "Matching the votes is not the same as being calibrated for the true label. ECE against "
        f"labels is {error[UNCALIBRATED]:.1%} raw, {error[temperature_on('labels')]:.1%} with "
        f"temperature on labels, and {error[method]:.1%} with the recommended method."
    ]


def main_table_text(results: Results) -> str:
    about = results.about
    table = main_table(results, about.overall, "main")
    shown = table.excerpt()
    parts = [
        f"{about.study}: {table.caption} {about.seeds} seeds, {about.scored_rows:,} scored rows. "
        f"Gain is the fall in NLL from {results.baseline}.",
        to_terminal(shown),
    ]
    if len(shown.data) < len(table.data):
        parts.append(f"The report's tables/main.csv has all {len(table.data)} methods.")
    if results.evaluation.methods["features"].any():
        parts.append(facts.STACKING)
    return "\n\n".join(parts)


def how_to_read(results: Results) -> str:
    return (
        f"Means over {results.about.seeds} seeds; NLL is in nats, and lower is better. Gain is the "
        f"fall in NLL from {results.baseline}, with the 95% interval of a paired bootstrap over "
        "the scored rows."
    )


def remarks(results: Results) -> list[Element]:
    """Explain the methods that need a second model, and name those that were not run."""
    blocks: list[Element] = []
    if len(stacked := results.evaluation.methods.query("features")["label"]):
        blocks.append(f"{facts.STACKING} That applies to: {', '.join(stacked)}.")
    if (members := results.evaluation.members) is not None:
        blocks.append(
            "A method that is marked as an ensemble pools each backbone with other models, so it "
            "needs their forward passes too, and its gain is not calibration alone. A probe is a "
            "logistic regression on an encoder's features of the training images."
        )
        columns = [
            *(TableColumn(name, name.title()) for name in ("method", "backbone", "member")),
            TableColumn("weight", "Weight", ".2f"),
            *facts.metric_columns(members, *_MAIN),
        ]
        caption = "Each member of an ensemble by itself, at its own temperature."
        blocks.append(ReportTable("members", caption, members, columns, on_page=False))
    left_out = results.evaluation.left_out
    left_out = left_out[~left_out["method"].isin(ONLY_FOR_PAPER)]
    if len(left_out):
        by_need = left_out.groupby("needs", sort=False)["method"].agg(", ".join)
        needs = "; ".join(f"{need} ({methods})" for need, methods in by_need.items())
        blocks.append(f"Some methods were not run. They need: {needs}.")
    return blocks


def section(results: Results) -> Section:
    data = facts.means(results).reset_index()
    columns = [
        TableColumn("method", "Method"),
        *facts.metric_columns(data, *_OTHERS, "alpha", "beta", "floored"),
    ]
    caption = "More metrics, and the fitted values."
    blocks: list[Element] = [
        how_to_read(results),
        *_tables(results),
        ReportTable("more-metrics", caption, data, columns, on_page=False),
        advice.rule(results),
        *_targets(results),
        *remarks(results),
    ]
    return Section("Main results", blocks)
