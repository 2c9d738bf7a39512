"""The paper's claims beside our figures."""

from typing import Any

import pandas as pd

from humanprior.io.tables import Tables
from humanprior.report.document import Column, Section, Table


def _shown(row: Any) -> dict[str, str]:
    paper, ours = (
        Column(key, "", row["format"], interval=ends)
        for key, ends in (("paper", None), ("value", ("low", "high")))
    )
    command = f"make run STUDY={row['preset']}" if row["preset"] else ""
    return {
        "paper_text": paper.text(row),
        "ours_text": row["text"] or ours.text(row),
        "basis": row["study"] or command,
    }


def section(tables: Tables) -> Section:
    claims = tables["claims"].reset_index(drop=True)
    data = claims.join(pd.DataFrame(map(_shown, claims.to_dict("records"))))
    data["stated"] = data["claim"] + ". " + data["source"] + "."
    columns = [
        Column("stated", "Claim"),
        Column("paper_text", "Paper"),
        Column("ours_text", "Ours"),
        Column("verdict", "Verdict"),
        Column("basis", "Study, or how to run it"),
        Column("differs", "Where we differ"),
    ]
    intro = (
        "Our backbones are not the paper's, and no scored image reaches our priors or fits. A gain "
        "in NLL on clean images has a bootstrap interval over images; other intervals are over "
        "seeds, and understate the uncertainty."
    )
    table = Table(
        "claims",
        "Each claim, with a verdict by those rules.",
        data.drop(columns=["format", "rule"]),
        columns,
    )
    return Section("The paper's claims", [intro, " ".join(claims["rule"].unique()), table])
