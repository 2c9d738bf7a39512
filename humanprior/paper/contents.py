"""The report of a study that checks the paper."""

from dataclasses import replace

from humanprior.paper.sections.claims import section as claims_section
from humanprior.paper.sections.sweeps import section as sweeps_section
from humanprior.paper.sections.theory import section as theory_section
from humanprior.report.contents import CONTENTS, Contents
from humanprior.report.document import Section
from humanprior.study.experiments.results import Results


def _verdicts(results: Results) -> Section:
    """Simulated votes are a demonstration, and no test of the paper."""
    return replace(claims_section(results), on_page=not results.about.simulated_votes)


def with_the_paper() -> Contents:
    """Return the usual contents, with the paper's sections among them."""
    after = {"shift": (sweeps_section, "sweeps"), "examples": (theory_section, "theory")}
    contents = []
    for section, name in CONTENTS:
        contents.append((section, name))
        if name in after:
            contents.append(after[name])
    return [*contents, (_verdicts, "claims")]
