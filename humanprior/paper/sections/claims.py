"""The paper's claims beside our figures."""

from typing import Any

import pandas as pd

from humanprior.paper import claims
from humanprior.report.document import ReportTable, Section, TableColumn
from humanprior.study.experiments.results import Results


def _shown(row: Any) -> dict[str, str]:
    paper, ours = (
        TableColumn(key, "", row["format"], interval=ends)
        for key, ends in (("paper", None), ("value", ("low", "high")))
    )
    command = f"make run STUDY={row['preset']}" if row["preset"] else ""
    return {
        "paper_text": paper.text(row),
        "ours_text": row["text"] or ours.text(row),
        "basis": row["study"] or command,
    }


def section(results: Results) -> Section:
    rows = results.need(claims.ClaimTables).claims.reset_index(drop=True)
    data = rows.join(pd.DataFrame(map(_shown, rows.to_dict("records"))))
    data["stated"] = data["claim"] + ". " + data["source"] + "."
    columns = [
        TableColumn("stated", "Claim"),
        TableColumn("paper_text", "Paper"),
        TableColumn("ours_text", "Ours"),
        TableColumn("verdict", "Verdict"),
        TableColumn("basis", "Study, or how to run it", on_page=False),
        TableColumn("differs", "Where we differ"),
    ]
    intro = (
        "Our backbones are not the paper's, and no scored image reaches our priors or fits. A gain "
        "in NLL on clean images has a bootstrap interval over images; other intervals are over "
        "seeds, and understate the uncertainty."
    )
    table = ReportTable(
        "claims",
        "Each claim, with a verdict by those rules.",
        data.drop(columns=["format", "rule"]),
        columns,
        on_page=data["verdict"] != claims.NOT_RUN,
    )
    rules = " ".join(rows["rule"].unique())
    return Section("The paper's claims", [intro, rules, table])
