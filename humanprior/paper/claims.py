"""A verdict on each of the paper's claims, by a stated rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from humanprior.io.settings import read_yaml
from humanprior.paper import measures
from humanprior.paper.measures import Evidence, Measured
from humanprior.study.experiments.base import ResultTables
from humanprior.study.experiments.results import NotRunError, Results
from humanprior.study.prior_specs import PriorSpec

HOLDS, IN_PART, FAILS, NOT_RUN = "holds", "holds in part", "does not hold", "not run"

# Whether a claim holds, and whether it holds at least in part.
Test = Callable[[Measured, Any], tuple[bool, bool]]


def _gain(ours: Measured, paper: float | None) -> tuple[bool, bool]:
    real = (ours.value if np.isnan(ours.low) else ours.low) > 0
    return real and (paper is None or ours.value >= 0.9 * paper), real


RULES: dict[str, tuple[Test, str]] = {
    "gain": (
        _gain,
        "A gain holds if our interval is above zero and our figure is at least 90% of the paper's, "
        "and in part if only the interval is above zero.",
    ),
    "at_most": (
        lambda ours, paper: (ours.value <= paper, ours.value <= 2 * paper),
        "A limit holds if our figure is within it, and in part if it is within twice the limit.",
    ),
    "about": (
        lambda ours, paper: (abs(ours.value / paper - 1) <= 0.25, 0.5 <= ours.value / paper <= 2),
        "A value holds if ours is within 25% of it, and in part if within a factor of two.",
    ),
    "every_rule": (
        lambda ours, _: (ours.value == 1, ours.value > 0),
        "A statement holds if no rule has a counter-example, and in part if some rule has none.",
    ),
}


@dataclass(frozen=True)
class ClaimTables(ResultTables):
    """The table has one row for each claim, with the paper's figure, ours and a verdict."""

    claims: pd.DataFrame


# Simulated votes say nothing about people, so a study of them checks only these measures.
_NEED_NO_DATA = ("lemma", "annotations_needed", "overhead", "milliseconds")


def _measure(entry: dict[str, Any], found: Evidence) -> Measured | None:
    """Return None if this study cannot check the claim."""
    [(name, arguments)] = entry["measure"].items()
    if "only" in entry and found.about.study not in entry["only"]:
        return None
    if found.about.simulated_votes and name not in _NEED_NO_DATA:
        return None
    try:
        measured: Measured = getattr(measures, name)(found, **arguments)
    except NotRunError:
        return None
    return measured


def _row(entry: dict[str, Any], found: Evidence) -> dict[str, Any]:
    rule, paper, ours = entry.get("rule", "gain"), entry.get("paper"), _measure(entry, found)
    preset = entry.get("study", "cifar10")
    row = {key: entry.get(key, "") for key in ("claim", "source", "differs")}
    row |= {
        "paper": np.nan if paper is None else paper,
        "format": entry.get("format", ".1%"),
        "rule": RULES[rule][1],
    }
    row |= {"preset": preset or "", **(ours or Measured(np.nan))._asdict()}
    if ours is None:
        return row | {"study": "", "verdict": NOT_RUN}
    fully, partly = RULES[rule][0](ours, paper)
    return row | {
        "study": found.about.study,
        "verdict": HOLDS if fully else IN_PART if partly else FAILS,
    }


def claims(results: Results, prior_specs: Mapping[str, PriorSpec]) -> ClaimTables:
    main = prior_specs.get(results.about.main_prior)
    found = Evidence(results.by_name, has_human_prior=main is not None and main.is_plain_human)
    entries = read_yaml(Path(__file__).with_suffix(".yaml"))
    return ClaimTables(pd.DataFrame(_row(entry, found) for entry in entries))
