"""The one page that travels with a bundle."""

from collections.abc import Sequence

from humanprior.decisions.base import Decision
from humanprior.report import advice
from humanprior.report.document import Code, Element, Section
from humanprior.report.formats import markdown
from humanprior.report.sections import rehearsal
from humanprior.study.experiments.results import Results


def card(
    results: Results, shipped: advice.Shipped, rows: int, decisions: Sequence[Decision] = ()
) -> str:
    about = results.about
    use: list[Element] = [
        *[advice.SIMULATED] * about.simulated_votes,
        advice.headline(results),
        Code("From this folder, run", shipped.command),
    ]
    figures: list[Element] = [
        advice.before_and_after(results),
        *rehearsal.blocks(results, with_picture=False),
        f"The calibrator here was then fitted again on {rows:,} held-out rows. None of the "
        "figures above comes from that fit.",
    ]
    limits: list[Element] = [
        f"It belongs to {about.featured}, with the {about.classes} classes of classes.txt in that "
        "order. Fit it again when the weights or the preprocessing change.",
        "The figures hold for data like those that were scored. They may not hold for another mix "
        "of classes, another kind of input or other annotators.",
        *["Its probabilities estimate shares of votes, not the chance of being right."]
        * (about.target == "votes" or results.assumed_share is not None),
        *filter(None, [" ".join(advice.caveats(results))]),
    ]
    found: list[Element] = [*results.findings]
    parts = {"Findings": found} if found else {}
    parts |= {"Use": use, "Expected figures": figures, "Limits": limits}
    for decision in decisions:
        title = {"review": "Review", "sets": "Sets"}[decision.output]
        parts[title] = [" ".join(["The other held-out rows set this rule.", *decision.in_words()])]
    return markdown(f"Calibrator: {about.study}", [Section(*part) for part in parts.items()])
