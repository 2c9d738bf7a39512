"""The report's sections, in order."""

from humanprior.io.tables import Tables
from humanprior.report.document import Section
from humanprior.report.provenance import provenance_section
from humanprior.report.sections import (
    claims,
    cost,
    decisions,
    examples,
    prior,
    reliability,
    results,
    shift,
    summary,
    sweeps,
    theory,
    trade_off,
)

_SECTIONS = (
    summary.section,
    results.section,
    reliability.section,
    trade_off.section,
    prior.section,
    shift.section,
    sweeps.section,
    decisions.section,
    cost.section,
    examples.section,
    theory.section,
    claims.section,
    provenance_section,
)


def sections_of(tables: Tables) -> list[Section]:
    return [build(tables) for build in _SECTIONS]
