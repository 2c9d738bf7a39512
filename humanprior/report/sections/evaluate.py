"""The main table."""

from dataclasses import replace

from humanprior.experiments.recommend import recommend
from humanprior.experiments.results import Results
from humanprior.report import advice, facts
from humanprior.report.document import Element, ReportTable, Section, TableColumn
from humanprior.report.formats import to_terminal

_MAIN = ("accuracy", "nll_human", "nll", "ece")
_OTHERS = ("ece_human", "ece_debiased", "ece_classwise", "brier", "brier_human", "kl_human", "aurc")


def main_table(results: Results, backbone: str, name: str) -> ReportTable:
    about = results.about
    spread = facts.means(results, backbone, "sd")[[facts.NLL[about.target]]].add_suffix("_sd")
    gains = facts.gains(results, about.target, backbone=backbone)[
        ["gain", "low", "high", "p_value"]
    ]
    data = facts.means(results, backbone).join(spread).join(gains).reset_index()
    columns = [
        TableColumn("method", "Method"),
        *facts.metric_columns(data, *_MAIN),
        TableColumn("gain", f"Gain on {about.target}", "+.1%", interval=("low", "high")),
        TableColumn("p_value", "p", ".1g"),
    ]
    overall = backbone == about.overall
    caption = (
        "The mean over backbones." if overall and backbone != about.featured else f"{backbone}."
    )
    return ReportTable(name, caption, data, columns, limit=len(data))


def _decided(results: Results, table: ReportTable) -> ReportTable:
    """Mark the recommended row of the featured backbone's table, and fold the also-rans."""
    chosen, kept = recommend(results.evaluation).method, facts.contenders(results)
    methods = list(table.data["method"])
    shown = [method + " (recommended)" * (method == chosen) for method in methods]
    return replace(
        table,
        data=table.data.assign(shown=shown),
        columns=[TableColumn("shown", "Method"), *table.columns[1:]],
        marked=methods.index(chosen),
        tucked=frozenset(i for i, method in enumerate(methods) if method not in kept),
    )


def _tables(results: Results, lead: str) -> list[ReportTable]:
    """Make a table for each backbone, and one for their mean. All but `lead` are folded."""
    about, tables = results.about, []
    for name in dict.fromkeys([lead, *results.evaluation.summary["backbone"]]):
        table = main_table(results, name, "main" if name == about.overall else f"main-{name}")
        table = _decided(results, table) if name == about.featured else table
        tables.append(replace(table, folded=name != lead))
    return tables


def main_table_text(results: Results) -> str:
    about = results.about
    table = main_table(results, about.overall, "main")
    return (
        f"{about.study}: {table.caption} {about.seeds} seeds, {about.scored_rows:,} scored rows. "
        f"Gain is the fall in NLL from {results.baseline}.\n\n{to_terminal(table)}"
        + f"\n\n{facts.STACKING}"
        * bool(results.evaluation.methods["features"].any())
    )


def section(results: Results, lead: str | None = None) -> Section:
    about = results.about
    blocks: list[Element] = [
        f"Means over {about.seeds} seeds, with ± one standard deviation; NLL is in nats, and lower "
        f"is better. Gain is the fall in NLL from {results.baseline}, with the 95% "
        "interval of a paired bootstrap over images. p is a paired t-test over seeds with "
        "Bonferroni's correction. Seeds change the split and not the weights, so trust the "
        "interval over p.",
        *_tables(results, lead or about.featured),
    ]
    data = facts.means(results).reset_index()
    columns = [
        TableColumn("method", "Method"),
        *facts.metric_columns(data, *_OTHERS, "alpha", "beta", "floored"),
    ]
    blocks.append(
        ReportTable("more-metrics", "More metrics, and the fitted values.", data, columns, True)
    )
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
        blocks.append(ReportTable("members", caption, members, columns, limit=len(members)))
    if len(left_out := results.evaluation.left_out):
        by_need = left_out.groupby("needs", sort=False)["method"].agg(", ".join)
        needs = "; ".join(f"{need} ({methods})" for need, methods in by_need.items())
        blocks.append(f"Some methods were not run. They need: {needs}.")
    return Section("Main results", blocks if lead else [advice.rule(results), *blocks])
