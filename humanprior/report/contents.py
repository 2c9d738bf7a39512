"""The report's sections, in order."""

from humanprior.io.tables import Tables
from humanprior.report.document import Section
from humanprior.report.provenance import provenance_section
from humanprior.report.sections import cost, prior, reliability, results, shift, summary, sweeps

_SECTIONS = (
    summary.section,
    results.section,
    reliability.section,
    prior.section,
    shift.section,
    sweeps.section,
    cost.section,
    provenance_section,
)


def sections_of(tables: Tables) -> list[Section]:
    return [build(tables) for build in _SECTIONS]
