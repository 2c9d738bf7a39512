"""auto and hpc beside the best baseline and the best of probmetrics, on every real set of votes."""

import re
from collections.abc import Iterator

import pandas as pd
from probmetrics.calibrators import get_calibrator

from benchmarks.common import ROOT, Result
from benchmarks.quality import PEERS, one_row_per_vote
from humanprior.core.numerics import softmax
from humanprior.evaluation import evaluate
from humanprior.io.atomic import write_text
from humanprior.pipeline.params import Paths
from humanprior.pipeline.results import read_results
from humanprior.pipeline.stored import read_study
from humanprior.report import facts
from humanprior.report.document import Element, ReportTable, Section, TableColumn
from humanprior.report.formats import markdown
from humanprior.study.keys import AUTO, HPC, UNCALIBRATED, on_target
from humanprior.study.study import Study

STUDIES = {
    "cifar10": "CIFAR-10H",
    "imagenet16h": "ImageNet-16H",
    "ferplus": "FER+",
    "chaosnli": "ChaosNLI",
}
_BASELINES = ("temperature", "bcts", "vector", "matrix", "dirichlet", "histogram", "isotonic")
_METHOD = (
    "Written by make benchmark. Each figure is the NLL against people's votes, in nats, as a mean "
    "over the five splits of that study. Every method is fitted on the same rows and their votes, "
    "and labels are given too where the set has them. probmetrics gets one row for each vote. The "
    "best rival is picked for each row of the table with the scores in view, which favours the "
    "rivals. A positive lead means a lower NLL than the better of the two. FER+ lacks its most "
    "disputed faces, since the published logits leave them out."
)


def _peer_loss(study: Study, backbone: str, peer: str) -> float:
    losses = []
    for seed in study.splits:
        calibration, scored = study.parts(seed, backbone)
        fitted = get_calibrator(peer)
        fitted.fit(*one_row_per_vote(calibration))
        probs = fitted.predict_proba(softmax(scored.logits[:].astype(float)))
        losses.append(evaluate(probs=probs, votes=scored.votes)["nll_human"])
    return sum(losses) / len(losses)


def _rows(name: str) -> Iterator[dict[str, object]]:
    results, study = read_results(Paths(name)), read_study(Paths(name), f"studies.{name}")
    for backbone in study.backbones:
        ours = facts.means(results, backbone)["nll_human"]
        baselines = {method: ours[on_target(method, "votes")] for method in _BASELINES}
        baselines["human-smoothing"] = ours["human-smoothing"]
        peers = {peer: _peer_loss(study, backbone, peer) for peer in PEERS}
        best = min(*baselines.values(), *peers.values())
        yield {
            "pair": f"{STUDIES[name]}, {backbone}",
            "rows": results.about.calibration_rows,
            "raw": ours[UNCALIBRATED],
            "temperature": baselines["temperature"],
            "baseline": _best_of(baselines),
            "peer": _best_of(peers),
            "hpc": ours[HPC],
            "auto": ours[AUTO],
            "hpc_lead": 1 - ours[HPC] / best,
            "auto_lead": 1 - ours[AUTO] / best,
        }


def _best_of(losses: dict[str, float]) -> str:
    best = min(losses, key=losses.__getitem__)
    return f"{losses[best]:.3f} ({best})"


def _publish(table: pd.DataFrame) -> None:
    auto, hpc = table["auto_lead"], table["hpc_lead"]
    headline = (
        f"On {len(table)} pairs of a model and a set of real votes, `auto` has a lower NLL than "
        f"the best of eight baselines and four of probmetrics' calibrators in {(auto > 0).sum()}. "
        f"Its lead is {auto.mean():.1%} on average, and ranges from {auto.min():+.1%} to "
        f"{auto.max():+.1%}. Plain `hpc` loses to that best rival in {(hpc < 0).sum()} of them, by "
        f"up to {-hpc.min():.1%}."
    )
    columns = [
        TableColumn("pair", "Set and model"),
        TableColumn("rows", "Fitting rows", ",d"),
        TableColumn("raw", "Raw", ".3f"),
        TableColumn("temperature", "Temperature", ".3f"),
        TableColumn("baseline", "Best baseline"),
        TableColumn("peer", "Best of probmetrics"),
        TableColumn("hpc", "hpc", ".3f"),
        TableColumn("auto", "auto", ".3f"),
        TableColumn("hpc_lead", "Lead of hpc", "+.1%"),
        TableColumn("auto_lead", "Lead of auto", "+.1%"),
    ]
    blocks: list[Element] = [
        headline.replace("`", ""),
        ReportTable("across-sets", _METHOD, table, columns, False, len(table)),
    ]
    page = markdown("Across sets of votes", [Section("auto beside its rivals", blocks)])
    write_text(ROOT / "docs/across-sets.md", page)
    between = re.compile(r"(?<=<!-- across -->\n).*?(?=<!-- /across -->)", re.DOTALL)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    write_text(ROOT / "README.md", between.sub(lambda _: f"\n{headline}\n\n", readme))


def across_sets() -> Iterator[Result]:
    """Also rewrites docs/across-sets.md and the README's sentence about it."""
    table = pd.DataFrame(row for name in STUDIES for row in _rows(name))
    _publish(table)
    lead = table["auto_lead"]
    yield Result(
        f"auto beside the best rival, on {len(table)} pairs of model and set",
        "never more than 0.3% behind; 2% ahead on average",
        "see the page Across sets of votes",
        lead.min() >= -0.003 and lead.mean() >= 0.02,
    )
