"""What the study found, in a few computed sentences."""

from humanprior.io.tables import Tables
from humanprior.report import facts
from humanprior.report.document import Block, Section


def section(tables: Tables) -> Section:
    about = facts.about(tables)
    gain = facts.gains(tables, about.target).loc["hpc"]
    blocks: list[Block] = [
        f"Against {about.target}, hpc lowers NLL by {gain['gain']:.1%} from temperature scaling "
        f"(95% interval {gain['low']:.1%} to {gain['high']:.1%})."
    ]
    if not about.has_votes:
        blocks.append(
            "This study has no human votes, so it says nothing about agreement with people. "
            "For that, run the cifar10 study (make run STUDY=cifar10), or give your own votes."
        )
    return Section("Summary", blocks)
