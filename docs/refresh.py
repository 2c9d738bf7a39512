"""Rewrite the published results from the stored tables of the studies. `make docs` runs it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from docs import summary
from docs.blocks import write_block
from docs.worked_example import worked_example
from humanprior.core.errors import InputError, reported
from humanprior.io.atomic import replacing
from humanprior.paper.claims import NOT_RUN
from humanprior.paper.claims import ClaimTables as Verdicts
from humanprior.paper.sections import claims, sweeps, theory
from humanprior.paper.sweeps import SweepTables
from humanprior.paper.theory import TheoryTables
from humanprior.pipeline.experiments import read_results
from humanprior.pipeline.params import Paths
from humanprior.report import advice, facts
from humanprior.report.document import Element, Picture, ReportTable, Section, TableColumn
from humanprior.report.drawing import render
from humanprior.report.formats import markdown, to_markdown
from humanprior.report.provenance import hardware, versions
from humanprior.report.sections import (
    conformal,
    consensus,
    evaluate,
    prior,
    reliability,
    shift,
    timing,
    trade_off,
)
from humanprior.study.experiments.results import Results
from humanprior.study.keys import (
    AUTO,
    HPC,
    UNCALIBRATED,
    MethodKey,
    as_ensemble,
    on_target,
    temperature_on,
)

DOCS = Path(__file__).resolve().parent
# Each study, and its backbones under shift.
STUDIES = {
    "cifar10": [],
    "cifar10-shift": ["resnet56"],
    "cifar100-folders": [],
    "imagenet16h": ["vgg19"],
    "cifar10-encoders": [],
}
# These are too long for the manual, or repeat a picture. A study's report has them as files.
UNPUBLISHED = {
    "annotators",
    "classes",
    "conformal-shift",
    "groups",
    "sweep-values",
    "votes-for-labels",
}
HEADLINE = {
    UNCALIBRATED: "Raw model",
    temperature_on("labels"): "Temperature on labels",
    temperature_on("votes"): "Temperature on votes",
    on_target("dirichlet", "votes"): "Dirichlet on votes",
    MethodKey("hpc-no-votes"): "hpc-no-votes: a DINOv2 prior, no votes",
    HPC: "hpc",
    AUTO: "auto",
    MethodKey("auto-features"): "auto with DINOv2 features (stacking)",
}


def _read(study: str) -> Results:
    if (verdicts := Verdicts.read(Paths(study).tables("claims"))) is None:
        raise InputError(f"The {study} study has no results here. Run: make docs")
    tables = {"sweeps": SweepTables, "theory": TheoryTables}
    return read_results(Paths(study), STUDIES.get(study, []), **tables).plus("claims", verdicts)


def _by_backbone(results: Results, methods: dict[MethodKey, str]) -> ReportTable:
    backbones = list(results.evaluation.summary["backbone"].unique())[:-1]
    data = facts.means(results).assign(
        **{b: facts.means(results, b)["nll_human"] for b in backbones}
    )
    data = data.loc[list(methods)].rename(index=methods).reset_index()
    columns = [
        TableColumn("method", "Method"),
        *(TableColumn(name, name, ".3f") for name in backbones),
    ]
    return ReportTable("by-backbone", "NLL against votes for each backbone.", data, columns)


def _with_encoders(results: Results) -> ReportTable:
    means = facts.means(results)
    rows = {key: HEADLINE[key] for key in (UNCALIBRATED, temperature_on("votes"), HPC, AUTO)}
    rows |= {key: key for key in means.index if key.startswith("hpc, ")}
    rows[MethodKey("auto-features")] = "auto with DINOv2-large's features (stacking)"
    rows[as_ensemble(MethodKey("pooled"))] = "Pooled with DINOv2-large's probe (an ensemble)"
    rows[as_ensemble(MethodKey("pooled-features"))] = "Pooled and stacked (an ensemble)"
    data = means.loc[list(rows)].rename(index=rows).reset_index()
    columns = [
        TableColumn("method", "Method"),
        *facts.metric_columns(data, "nll_human", "accuracy"),
    ]
    return ReportTable("encoders", "", data, [replace(x, spread=None) for x in columns])


def _published(title: str, study: str, *parts: Section | list[Element]) -> Section:
    """Join whole sections, with figure names that tell the studies apart."""
    blocks = [
        block for part in parts for block in (part.blocks if isinstance(part, Section) else part)
    ]
    kept = (b for b in blocks if not (isinstance(b, ReportTable) and b.name in UNPUBLISHED))
    return Section(
        title, [replace(b, name=f"{study}-{b.name}") if isinstance(b, Picture) else b for b in kept]
    )


def _main(results: Results) -> list[Element]:
    about = results.about
    return [evaluate.main_table(results, about.overall, "main"), *evaluate.remarks(results)]


def _made() -> str:
    return (
        f"Written by make docs, on {hardware()}, with {versions()}. The settings are those in "
        "params.yaml."
    )


def _results(
    clean: Results, shifted: Results, hundred: Results, noisy: Results, large: Results
) -> list[Section]:
    every = {label: label for label in facts.means(clean).index}
    t_test = (
        "p is the paper's paired t-test over seeds, with Bonferroni's correction. Seeds change the "
        "split and not the weights, so trust the interval over p."
    )
    probed = (
        "A ResNet-18 with a linear probe on 5,000 training images, at 128 px, scored on the "
        "official test images read from class folders. There are no votes for these images."
    )
    by_class = trade_off.section(clean)
    targets = replace(by_class, blocks=[sweeps.targets_picture(clean), *by_class.blocks])
    return [
        Section("How these were made", [_made()]),
        _published(
            "CIFAR-10",
            "cifar10",
            summary.findings(clean),
            [" ".join([advice.headline(clean), *clean.findings, *advice.caveats(clean)])],
            [f"{evaluate.how_to_read(clean)} {t_test}"],
            _main(clean),
            [_by_backbone(clean, every)],
        ),
        *(
            _published(f"CIFAR-10: {section.title.lower()}", "cifar10", section)
            for section in (
                reliability.section(clean),
                targets,
                prior.section(clean),
                sweeps.section(clean),
            )
        ),
        _published(
            "CIFAR-10: conformal sets and cost",
            "cifar10",
            [conformal.sets_table(clean), conformal.coherence(clean)],
            timing.section(clean),
        ),
        _published(
            "CIFAR-10 with the paper's encoders",
            "cifar10-encoders",
            [
                "ResNet-56 on the first 4,000 test images. DINOv2-large sees them at 112 px. Its "
                "priors and its probe come from 2,000 training images, and CLIP's from 1,000."
            ],
            _main(large),
            prior.section(large).blocks[1:],
        ),
        _published(
            "CIFAR-10 under regenerated corruptions",
            "cifar10-shift",
            shift.section(shifted),
            conformal.under_shift(shifted),
        ),
        _published("ImageNet-16H: real votes on noisy images", "imagenet16h", shift.section(noisy)),
        _published("ImageNet-16H: what votes buy", "imagenet16h", consensus.section(noisy)),
        _published(
            "CIFAR-100",
            "cifar100",
            [probed],
            summary.findings(hundred)[:1],
            _main(hundred),
            prior.section(hundred),
        ),
    ]


def _claims(studies: list[Results]) -> list[Section]:
    """Each claim from the first study that could check it."""
    every = pd.concat([results.need(Verdicts).claims for results in studies])
    first = every.sort_values("verdict", key=lambda verdicts: verdicts == NOT_RUN, kind="stable")
    merged = first[~first.index.duplicated()].sort_index()
    return [
        _published(
            "Verdicts",
            "",
            ["Written by make docs."],
            claims.section(studies[0].plus("claims", Verdicts(merged))),
        ),
        _published("Bounds and lemmas", "cifar10", theory.section(studies[0])),
    ]


def _page(sections: list[Section]) -> str:
    """Return the sections as Markdown for the appendix, without a page's title."""
    return markdown("", sections, "../figures").partition("\n")[2]


def main() -> None:
    studies = [_read(study) for study in STUDIES]
    parts = {("tables", "tables"): _results(*studies), ("paper", "claims"): _claims(studies)}
    with replacing(DOCS / "figures") as figures:
        figures.mkdir()
        for (page, name), sections in parts.items():
            write_block(f"docs/appendix/{page}.md", name, _page(sections))
            for block in (block for section in sections for block in section.blocks):
                if isinstance(block, Picture):
                    (figures / f"{block.name}.png").write_bytes(render(block)["png"])
    headline = _by_backbone(studies[0], HEADLINE)
    extra = [TableColumn("ece", "ECE, labels", ".1%"), TableColumn("accuracy", "Accuracy", ".1%")]
    table = to_markdown(replace(headline, columns=headline.columns + extra))
    write_block("docs/results.md", "results", table)
    write_block("docs/results.md", "encoders", to_markdown(_with_encoders(studies[-1])))
    write_block("docs/methods.md", "example", worked_example(Paths("cifar10").artifacts("tables")))


if __name__ == "__main__":
    with reported():
        main()
