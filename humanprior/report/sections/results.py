"""The main table."""

from humanprior.io.tables import Tables
from humanprior.report import facts
from humanprior.report.document import Block, Column, Section, Table
from humanprior.report.formats import to_terminal

_MAIN = ("accuracy", "nll_human", "nll", "ece")
_OTHERS = ("ece_human", "ece_debiased", "ece_classwise", "brier", "brier_human", "kl_human", "aurc")


def main_table(tables: Tables, backbone: str, name: str) -> Table:
    about = facts.about(tables)
    spread = facts.means(tables, backbone, "sd")[[facts.NLL[about.target]]].add_suffix("_sd")
    gains = facts.gains(tables, about.target, backbone=backbone)[["gain", "low", "high", "p_value"]]
    data = facts.means(tables, backbone).join(spread).join(gains).reset_index()
    columns = [
        Column("method", "Method"),
        *facts.metric_columns(data, *_MAIN),
        Column("gain", f"Gain on {about.target}", "+.1%", interval=("low", "high")),
        Column("p_value", "p", ".1g"),
    ]
    overall = backbone == about.overall
    caption = (
        "The mean over backbones." if overall and backbone != about.featured else f"{backbone}."
    )
    return Table(name, caption, data, columns, folded=not overall, limit=len(data))


def main_table_text(tables: Tables) -> str:
    about = facts.about(tables)
    table = main_table(tables, about.overall, "main")
    return (
        f"{about.study}: {table.caption} {about.seeds} seeds, {about.scored_rows:,} scored rows. "
        f"Gain is the fall in NLL from temperature on {about.target}.\n\n{to_terminal(table)}"
        + f"\n\n{facts.STACKING}"
        * bool(tables["methods"]["features"].any())
    )


def section(tables: Tables) -> Section:
    about = facts.about(tables)
    blocks: list[Block] = [
        f"Means over {about.seeds} seeds, with ± one standard deviation; NLL is in nats, and lower "
        f"is better. Gain is the fall in NLL from temperature on {about.target}, with the 95% "
        "interval of a paired bootstrap over images. p is a paired t-test over seeds with "
        "Bonferroni's correction. Seeds change the split and not the weights, so trust the "
        "interval over p.",
        main_table(tables, about.overall, "main"),
    ]
    backbones = [name for name in tables["summary"]["backbone"].unique() if name != about.overall]
    blocks += [main_table(tables, name, f"main-{name}") for name in backbones]
    data = facts.means(tables).reset_index()
    columns = [
        Column("method", "Method"),
        *facts.metric_columns(data, *_OTHERS, "alpha", "beta", "floored"),
    ]
    blocks.append(
        Table("more-metrics", "More metrics, and the fitted values.", data, columns, True)
    )
    if len(stacked := tables["methods"].query("features")["label"]):
        blocks.append(f"{facts.STACKING} That applies to: {', '.join(stacked)}.")
    if len(left_out := tables["left_out"]):
        by_need = left_out.groupby("needs", sort=False)["method"].agg(", ".join)
        needs = "; ".join(f"{need} ({methods})" for need, methods in by_need.items())
        blocks.append(f"Some methods were not run. They need: {needs}.")
    return Section("Main results", blocks)
