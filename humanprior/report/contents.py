"""The report's sections, in order."""

import importlib
import importlib.util

from humanprior.experiments import registry
from humanprior.experiments.results import Results
from humanprior.report.advice import Shipped
from humanprior.report.document import Section
from humanprior.report.plain import plain_section
from humanprior.report.sections import (
    claims,
    conformal,
    evaluate,
    examples,
    prior,
    recommendation,
    reliability,
    shift,
    summary,
    sweeps,
    theory,
    timing,
    trade_off,
)

# Each section, with the result without which it is left out. A new experiment needs no line
# here: its section follows these.
_PLACED = (
    (summary.section, "evaluate"),
    (evaluate.section, "evaluate"),
    (reliability.section, "evaluate"),
    (trade_off.section, "evaluate"),
    (prior.section, "evaluate"),
    (shift.section, "shift"),
    (sweeps.section, "sweeps"),
    (conformal.section, "conformal"),
    (timing.section, "timing"),
    (examples.section, "examples"),
    (theory.section, "theory"),
)


def sections_of(results: Results, shipped: Shipped | None = None) -> list[Section]:
    sections = [recommendation.section(results, shipped)]
    sections += [build(results) for build, name in _PLACED if results.by_name.get(name)]
    placed = {name for _, name in _PLACED}
    for name in registry.EXPERIMENTS:
        if name not in placed and (result := results.by_name.get(name)):
            module = f"humanprior.report.sections.{name}"
            if importlib.util.find_spec(module):
                sections.append(importlib.import_module(module).section(results))
            else:
                sections.append(plain_section(name, result))
    if results.by_name.get("claims"):
        sections.append(claims.section(results))
    return sections
